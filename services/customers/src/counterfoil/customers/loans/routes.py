from typing import Annotated

from fastapi import Query
from starlette.responses import Response

from counterfoil.common.database import Pool
from counterfoil.common.http.api import Api
from counterfoil.common.http.calls import Call, created
from counterfoil.common.http.paging import TIME_AND_ID, Page, PageQuery
from counterfoil.common.http.problems import found
from counterfoil.common.ids import Id
from counterfoil.common.messages.customers import Loan
from counterfoil.customers.customers import store as customers
from counterfoil.customers.loans import store
from counterfoil.customers.loans.model import LoanRequest
from counterfoil.customers.loans.saga import Lender


def add_routes(api: Api, pool: Pool, lender: Lender) -> None:
    @api.write("/v1/customers/{id}/loans", Loan, [202, 201, 200])
    async def open_loan(call: Call, id: Id, body: LoanRequest) -> Response:
        """202 once it is approved. With `Prefer: wait`, 201 once it is paid out or has failed."""
        loan_id = call.identify(body.id)
        found(await customers.find(pool, id), f"customer {id}")
        loan, fresh = await lender.request(loan_id, id, body, call)
        if loan.status == "pending":
            loan = (await lender.waiters.wait([loan_id], call.wait)).get(loan_id, loan)
        return created(loan, fresh, loan.status == "pending")

    @api.read("/v1/customers/{id}/loans")
    async def list_loans(id: Id, query: Annotated[PageQuery, Query()]) -> Page[Loan]:
        """Oldest first."""
        found(await customers.find(pool, id), f"customer {id}")
        loans = await store.LOANS.page(pool, id, query.after(TIME_AND_ID), query.fetch)
        return query.page(loans, lambda loan: (loan.created_at, loan.id))

    @api.read("/v1/customers/{id}/loans/{loan_id}")
    async def get_loan(id: Id, loan_id: Id) -> Loan:
        loan = (await store.LOANS.find(pool, [loan_id])).get(loan_id)
        theirs = loan if loan and loan.customer == id else None
        return found(theirs, f"loan {loan_id} of customer {id}")
