from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from counterfoil.client.answers import TrailLine
from counterfoil.readmodel.console.payments.story import timeline


def at(milliseconds):
    return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(milliseconds=milliseconds)


def test_a_transfer_is_shown_as_sent_before_an_answer_that_was_written_down_first():
    step = SimpleNamespace(id="s", name="rail", status="applied", attempt=1, ended_at=at(10))
    payment = SimpleNamespace(
        steps=[step], status="completed", actor="me", created_at=at(0), ended_at=at(20)
    )
    trail = [
        TrailLine(1, at(11), "rail:bank", "received pacs.002", None),
        TrailLine(2, at(30), "rail:bank", "sent pacs.008", None),
    ]
    assert [event.title for event in timeline(payment, [], trail)] == [
        "Requested",
        "Sent the transfer to the bank (pacs.008)",
        "The bank reported its status (pacs.002)",
        "The rail carried it",
        "Completed",
    ]
