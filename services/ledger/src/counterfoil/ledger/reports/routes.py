from collections.abc import Callable
from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import Field
from starlette.responses import Response

from counterfoil.common.fields import Day
from counterfoil.common.http.api import Api, Reader
from counterfoil.common.http.calls import answer
from counterfoil.common.http.paging import QueryModel
from counterfoil.common.money import Currency
from counterfoil.ledger.reports import rules, sheets
from counterfoil.ledger.reports.model import (
    BalanceSheet,
    FloatCover,
    FxExposure,
    InterestMargin,
    ProfitAndLoss,
    Report,
    ReservePosition,
    TrialBalance,
)
from counterfoil.ledger.reports.reader import WHOLE, Asked, Reports


class _Output(QueryModel):
    currency: Currency | None = None
    format: Literal["json", "csv"] = "json"


class _Detail(QueryModel):
    depth: int = Field(
        default=WHOLE, ge=1, le=WHOLE, description="Add up headings by this many first parts."
    )
    accrued: bool = Field(default=True, description="Include interest that is not yet posted.")


class DayQuery(_Output):
    on: Day | None = Field(default=None, description="The business day, if left out.")


class SpanQuery(_Output):
    first_day: Day | None = Field(
        default=None, alias="from", description="The beginning, if left out."
    )
    last_day: Day | None = Field(
        default=None, alias="to", description="The business day, if left out."
    )


class DetailedDayQuery(DayQuery, _Detail):
    pass


class DetailedSpanQuery(SpanQuery, _Detail):
    pass


def add_routes(api: Api, reports: Reports) -> None:
    def route(name: str, answers: type) -> Callable[[Reader], Reader]:
        files: dict[int, object] = {200: {"content": {"text/csv": {}}}}
        return api.read(f"/v1/reports/{name}", response_model=answers, responses=files)

    @route("trial-balance", Report[TrialBalance])
    async def get_trial_balance(query: Annotated[DetailedDayQuery, Query()]) -> Response:
        asked = Asked(None, query.on, query.currency, query.depth, query.accrued)
        report = await reports.by_currency(asked, rules.trial_balance)
        return _answer(query, "trial-balance", TrialBalance, report)

    @route("balance-sheet", Report[BalanceSheet])
    async def get_balance_sheet(query: Annotated[DetailedDayQuery, Query()]) -> Response:
        asked = Asked(None, query.on, query.currency, query.depth, query.accrued)
        report = await reports.by_currency(asked, rules.balance_sheet)
        return _answer(query, "balance-sheet", BalanceSheet, report)

    @route("profit-and-loss", Report[ProfitAndLoss])
    async def get_profit_and_loss(query: Annotated[DetailedSpanQuery, Query()]) -> Response:
        asked = Asked(query.first_day, query.last_day, query.currency, query.depth, query.accrued)
        report = await reports.by_currency(asked, rules.profit_and_loss)
        return _answer(query, "profit-and-loss", ProfitAndLoss, report)

    @route("float-cover", Report[FloatCover])
    async def get_float_cover(query: Annotated[DayQuery, Query()]) -> Response:
        report = await reports.by_currency(Asked(None, query.on, query.currency), rules.cover)
        return _answer(query, "float-cover", FloatCover, report)

    @route("fx-exposure", Report[FxExposure])
    async def get_fx_exposure(query: Annotated[DayQuery, Query()]) -> Response:
        report = await reports.by_currency(Asked(None, query.on, query.currency), rules.exposure)
        return _answer(query, "fx-exposure", FxExposure, report)

    @route("reserve", Report[ReservePosition])
    async def get_reserve(query: Annotated[DayQuery, Query()]) -> Response:
        report = await reports.reserve(Asked(None, query.on, query.currency))
        return _answer(query, "reserve", ReservePosition, report)

    @route("interest-margin", Report[InterestMargin])
    async def get_interest_margin(query: Annotated[SpanQuery, Query()]) -> Response:
        """An item for each currency on each business day that has finished."""
        report = await reports.margins(Asked(query.first_day, query.last_day, query.currency))
        return _answer(query, "interest-margin", InterestMargin, report)


def _answer(query: _Output, name: str, kind: type, report: Report[Any]) -> Response:
    if query.format == "json":
        return answer(report)
    disposition = f'attachment; filename="{name}-{report.last_day}.csv"'
    text = sheets.render(report, kind)
    return Response(text, 200, {"Content-Disposition": disposition}, "text/csv")
