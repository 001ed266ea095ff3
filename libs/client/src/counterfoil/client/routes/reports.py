from collections.abc import AsyncGenerator
from datetime import date
from typing import Any, Literal, TypeVar

from counterfoil.client.answers.close import (
    BalanceSheet,
    FloatCover,
    FxExposure,
    InterestMargin,
    ProfitAndLoss,
    Report,
    ReservePosition,
    TrialBalance,
)
from counterfoil.client.blocking import Twin, blocking, iterating
from counterfoil.client.session import Session, path

Item = TypeVar("Item")
ReportName = Literal[
    "trial-balance",
    "balance-sheet",
    "profit-and-loss",
    "float-cover",
    "fx-exposure",
    "reserve",
    "interest-margin",
]


class AsyncReports:
    """By effective date. `on` and `to_date` are the business day if they are left out.

    `depth` adds up headings by that many first parts. `accrued=False` leaves out interest that
    is not yet posted.
    """

    def __init__(self, session: Session) -> None:
        self._session = session

    async def trial_balance(
        self,
        *,
        on: date | None = None,
        currency: str | None = None,
        depth: int | None = None,
        accrued: bool = True,
    ) -> Report[TrialBalance]:
        return await self._get(
            "trial-balance", TrialBalance, on=on, currency=currency, depth=depth, accrued=accrued
        )

    async def balance_sheet(
        self,
        *,
        on: date | None = None,
        currency: str | None = None,
        depth: int | None = None,
        accrued: bool = True,
    ) -> Report[BalanceSheet]:
        return await self._get(
            "balance-sheet", BalanceSheet, on=on, currency=currency, depth=depth, accrued=accrued
        )

    async def profit_and_loss(
        self,
        *,
        from_date: date | None = None,
        to_date: date | None = None,
        currency: str | None = None,
        depth: int | None = None,
        accrued: bool = True,
    ) -> Report[ProfitAndLoss]:
        query = _span(from_date, to_date) | {"depth": depth, "accrued": accrued}
        return await self._get("profit-and-loss", ProfitAndLoss, currency=currency, **query)

    async def float_cover(
        self, *, on: date | None = None, currency: str | None = None
    ) -> Report[FloatCover]:
        return await self._get("float-cover", FloatCover, on=on, currency=currency)

    async def fx_exposure(
        self, *, on: date | None = None, currency: str | None = None
    ) -> Report[FxExposure]:
        return await self._get("fx-exposure", FxExposure, on=on, currency=currency)

    async def reserve(
        self, *, on: date | None = None, currency: str | None = None
    ) -> Report[ReservePosition]:
        return await self._get("reserve", ReservePosition, on=on, currency=currency)

    async def interest_margin(
        self,
        *,
        from_date: date | None = None,
        to_date: date | None = None,
        currency: str | None = None,
    ) -> Report[InterestMargin]:
        """An item for each currency on each business day that has finished."""
        span = _span(from_date, to_date)
        return await self._get("interest-margin", InterestMargin, currency=currency, **span)

    def download(
        self,
        name: ReportName,
        *,
        on: date | None = None,
        from_date: date | None = None,
        to_date: date | None = None,
        currency: str | None = None,
        depth: int | None = None,
        accrued: bool | None = None,
    ) -> AsyncGenerator[bytes]:
        """A report as CSV, in pieces. It takes the arguments that the report's own method does."""
        query = _span(from_date, to_date) | {"on": on, "depth": depth, "accrued": accrued}
        where = path("/v1/reports/{}", name)
        return self._session.download("ledger", where, format="csv", currency=currency, **query)

    async def _get(self, name: ReportName, item: type[Item], **query: Any) -> Report[Item]:
        model = Report[item]  # type: ignore[valid-type]
        return await self._session.get("ledger", f"/v1/reports/{name}", model, **query)


class Reports(Twin):
    trial_balance = blocking(AsyncReports.trial_balance)
    balance_sheet = blocking(AsyncReports.balance_sheet)
    profit_and_loss = blocking(AsyncReports.profit_and_loss)
    float_cover = blocking(AsyncReports.float_cover)
    fx_exposure = blocking(AsyncReports.fx_exposure)
    reserve = blocking(AsyncReports.reserve)
    interest_margin = blocking(AsyncReports.interest_margin)
    download = iterating(AsyncReports.download)


def _span(first: date | None, last: date | None) -> dict[str, Any]:
    return {"from": first, "to": last}
