"""pain.002: what became of a customer's order. It is written in pieces, however long."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from textwrap import wrap
from typing import Literal

from counterfoil.payments.iso20022 import writing
from counterfoil.payments.iso20022.pain001 import NO_ID, Defect
from counterfoil.payments.iso20022.writing import escape, leaf, node

FORMAT, _MESSAGE = "pain.002.001.10", "CstmrPmtStsRpt"
LONGEST_ID = 35

# Settled, under way, accepted for a later day, waiting for a person, rejected.
Status = Literal["ACSC", "ACSP", "ACCP", "PDNG", "RJCT"]
# A message may also be accepted in part.
GroupStatus = Status | Literal["PART"]


@dataclass(slots=True)
class Original:
    """The message that is reported on."""

    message_id: str | None
    format: str
    count: int | None


@dataclass(slots=True)
class Transaction:
    """`number` names this status, and `reference` is ours for the payment."""

    number: int
    group: str | None
    instruction_id: str | None
    end_to_end_id: str | None
    status: Status
    reason: Defect | None
    reference: str | None


def head(
    id: str,
    now: datetime,
    bic: str,
    original: Original,
    counts: Mapping[Status, int],
    defects: Iterable[Defect],
    group_status: GroupStatus | None = None,
) -> str:
    """All that comes before the transactions.

    Unless `group_status` is given, it follows from `counts`, and with none the message was refused.
    """
    header = node(
        "GrpHdr",
        leaf("MsgId", id),
        leaf("CreDtTm", writing.moment(now)),
        leaf("DbtrAgt/FinInstnId/BICFI", bic),
    )
    group = node(
        "OrgnlGrpInfAndSts",
        leaf("OrgnlMsgId", (original.message_id or NO_ID)[:LONGEST_ID]),
        leaf("OrgnlMsgNmId", original.format),
        leaf("OrgnlNbOfTxs", original.count),
        leaf("GrpSts", group_status or _group_status(counts)),
        *map(_reason, defects),
        *(
            node("NbOfTxsPerSts", leaf("DtldNbOfTxs", count), leaf("DtldSts", status))
            for status, count in sorted(counts.items())
        ),
    )
    return f"{writing.opening(FORMAT, _MESSAGE)}\n{header}\n{group}\n"


class Body:
    """All that comes after `head`. Neighbours with one `group` share an `OrgnlPmtInfAndSts`."""

    def __init__(self) -> None:
        self._group: str | None = None

    def add(self, each: Transaction) -> str:
        before = ""
        if (group := each.group or NO_ID) != self._group:
            before = f"{self._end_group()}<OrgnlPmtInfAndSts>{leaf('OrgnlPmtInfId', group)}\n"
            self._group = group
        # Spelled out, since `node` and `leaf` would take most of a long report's time.
        return (
            f"{before}<TxInfAndSts><StsId>{each.number}</StsId>"
            f"{leaf('OrgnlInstrId', each.instruction_id)}"
            f"<OrgnlEndToEndId>{escape(each.end_to_end_id or NO_ID)}</OrgnlEndToEndId>"
            f"<TxSts>{each.status}</TxSts>{_reason(each.reason) if each.reason else ''}"
            f"{leaf('AcctSvcrRef', each.reference)}</TxInfAndSts>\n"
        )

    def end(self) -> str:
        return f"{self._end_group()}{writing.closing(_MESSAGE)}\n"

    def _end_group(self) -> str:
        return "" if self._group is None else "</OrgnlPmtInfAndSts>\n"


def _group_status(counts: Mapping[Status, int]) -> str:
    """The one that its transactions share, PART if some were rejected, else the least advanced."""
    if counts.keys() <= {"RJCT"}:
        return "RJCT"
    if "RJCT" in counts:
        return "PART"
    return next(status for status in ("PDNG", "ACCP", "ACSP", "ACSC") if status in counts)


def _reason(defect: Defect) -> str:
    words = (leaf("AddtlInf", piece) for piece in wrap(defect.detail, 105, break_on_hyphens=False))
    return node("StsRsnInf", leaf("Rsn/Cd", defect.reason), *words)
