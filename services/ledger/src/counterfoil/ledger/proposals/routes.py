from typing import Annotated

from fastapi import Query
from pydantic import Field
from starlette.responses import Response

from counterfoil.common.database import Pool
from counterfoil.common.errors import Problem
from counterfoil.common.fields import Sentence
from counterfoil.common.http.api import Api
from counterfoil.common.http.calls import Call, answer, created
from counterfoil.common.http.paging import VERSION, Page, PageQuery
from counterfoil.common.http.problems import found
from counterfoil.common.ids import Id
from counterfoil.common.messages.proposals import Proposal
from counterfoil.common.vocabulary import ProposalStatus
from counterfoil.ledger.proposals import store
from counterfoil.ledger.proposals.desk import Desk
from counterfoil.ledger.proposals.model import DecisionRequest, ProposalRequest

_PROPOSE, _APPROVE = "ledger:propose", "ledger:approve"


class ProposalQuery(PageQuery):
    status: ProposalStatus | None = None
    proposed_by: Sentence | None = None
    not_proposed_by: Sentence | None = Field(default=None, description="For an approver's queue.")
    decided: bool | None = Field(default=None, description="Whether it is no longer pending.")
    newest_first: bool = False


def add_routes(api: Api, pool: Pool, desk: Desk) -> None:
    @api.write("/v1/proposals", Proposal, scope=_PROPOSE)
    async def propose_journal(call: Call, body: ProposalRequest) -> Response:
        """It is checked as a dry run. Nothing is posted or held until another approves it."""
        id = call.identify(body.id)
        return created(*await desk.propose(id, body, call.actor, call.traceparent))

    @api.write("/v1/proposals/{id}/approve", Proposal, [200], scope=_APPROVE)
    async def approve_proposal(call: Call, id: Id, body: DecisionRequest) -> Response:
        """Post it. If the journal is now refused, that is the answer, and is final.

        One that names a break as its `reference` is refused if that break has ended.
        """
        proposal = await desk.decide(id, "approved", body.note, call.actor, call.traceparent)
        if proposal.refusal:
            raise Problem(proposal.refusal.code, proposal.refusal.detail)
        return answer(proposal)

    @api.write("/v1/proposals/{id}/reject", Proposal, [200], scope=_APPROVE)
    async def reject_proposal(call: Call, id: Id, body: DecisionRequest) -> Response:
        return answer(await desk.decide(id, "rejected", body.note, call.actor, call.traceparent))

    @api.write("/v1/proposals/{id}/withdraw", Proposal, [200], scope=_PROPOSE)
    async def withdraw_proposal(call: Call, id: Id, body: DecisionRequest) -> Response:
        """Only its proposer may, and only while it is pending."""
        return answer(await desk.decide(id, "withdrawn", body.note, call.actor, call.traceparent))

    @api.read("/v1/proposals")
    async def list_proposals(query: Annotated[ProposalQuery, Query()]) -> Page[Proposal]:
        """Oldest first, unless `newest_first`."""
        people = query.proposed_by, query.not_proposed_by
        numbered = await store.search(
            pool,
            query.status,
            people,
            query.after(VERSION),
            query.fetch,
            decided=query.decided,
            newest_first=query.newest_first,
        )
        page = query.page(numbered, lambda each: each[0])
        return Page([proposal for _, proposal in page.items], page.next)

    @api.read("/v1/proposals/{id}")
    async def get_proposal(id: Id) -> Proposal:
        return found(await store.find(pool, id), f"proposal {id}")
