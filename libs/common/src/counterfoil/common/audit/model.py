from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import Field

from counterfoil.common.fields import Moment, Sentence
from counterfoil.common.http.paging import PageQuery

Kind = Literal[
    "controls",
    "approvals",
    "customers",
    "refunds",
    "files",
    "repairs",
    "reconciliation",
    "settings",
    "journals",
    "holds",
    "accounts",
    "refusals",
    "payments",
    "quotes",
]
# What programs do by the million.
ROUTINE: set[Kind] = {"journals", "holds", "accounts", "refusals", "payments", "quotes"}


class AuditQuery(PageQuery):
    actor: Sentence | None = None
    kind: Kind | None = None
    routine: bool = Field(
        default=True, description=f"False leaves out the kinds {', '.join(sorted(ROUTINE))}."
    )
    since: Moment | None = None
    until: Moment | None = Field(default=None, description="Only what was done before this.")

    def wants(self, kind: Kind) -> bool:
        return self.kind in (None, kind) and (self.routine or kind not in ROUTINE)


@dataclass(slots=True)
class Deed:
    """`subject` is the id or code of what it was done to, and `label` a name for that.

    `cursor` continues the list after this one, for a reader who merges several services.
    """

    at: datetime
    kind: Kind
    actor: str
    action: str
    subject: str
    label: str | None
    detail: str | None
    cursor: str


@dataclass(slots=True)
class AuditPage:
    """It may be short, or empty, without being the last. The search has gone back to `reached`."""

    items: list[Deed]
    next: str | None
    reached: datetime | None


@dataclass(frozen=True)
class Source:
    """A table that says who wrote its rows. From `action` on, the fields are SQL about a row `t`.

    It is walked by an index on (`at`, `id`) that covers `where`. One that is `numbered` has no
    index on time, and is walked by `number`, which rises with time.
    """

    kind: Kind
    table: str
    action: str
    subject: str = "t.id"
    label: str = "NULL"
    detail: str = "NULL"
    actor: str = "t.actor"
    at: str = "t.created_at"
    id: str = "t.id"
    where: str = "true"
    # Like `where`, for a condition that no index covers.
    only: str = "true"
    # A quick test for the actor $1, where working `actor` out is slow.
    made_by: str | None = None
    numbered: bool = False


def in_body(field: str) -> str:
    """SQL for a field of the JSON in `t.body`. PostgreSQL refuses JSON that holds a NUL."""
    return rf"(replace(convert_from(t.body, 'utf8'), '\u0000', '\ufffd')::json ->> '{field}')"


BODY_MADE_BY = f"""
    CASE WHEN position(convert_to('"actor":' || to_json($1::text), 'utf8') IN t.body) > 0
    THEN {in_body("actor")} = $1 END
"""
