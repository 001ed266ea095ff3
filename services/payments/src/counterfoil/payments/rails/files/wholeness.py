"""Whether a file from SFTP is known to be whole, and what its sender is told if it is not."""

from counterfoil.payments.rails.files.model import File, Findings
from counterfoil.payments.rails.files.options import DEFAULT_MARKERS


def can_be_judged(found: Findings, unfinished: bool) -> bool:
    """Whether a file with no marker may be paid or refused as it stands.

    `unfinished` says that a list lacks its last line break, so its last cell may be cut short.
    """
    if found.format not in ("csv", "unknown"):
        return True  # XML that is cut short cannot be read.
    if found.is_short or (unfinished and not found.ends_with_total):
        return False
    # More rows could not mend a defect, unless the defect is that there are no rows yet.
    hopeless = bool(found.defects.count) and (found.lines > 0 or found.format == "unknown")
    return found.proves_whole or hopeless


def what_is_missing(name: str, found: Findings, marker: str | None) -> str:
    """`marker` is the suffix of a sender that must always give one."""
    create = f"create an empty file named {name}{marker or DEFAULT_MARKERS[0]} beside it"
    if found.is_short:
        remedy = "It has fewer payments than its Count row says. Finish it, or correct that row"
    elif marker:
        remedy = f"Once it is fully written, {create}"
    else:
        remedy = (
            f"Once it is fully written, {create} as a marker, or end it with a Total row that has "
            "the sum of its amounts, or a Count row that has the number of its payments, and a "
            "line break. A marker that is older than its file does not count"
        )
    return (
        f"This file waits in the inbox, because nothing shows that it is whole. {remedy}. It will "
        "then be paid once. Do not send its payments under another message id."
    )


def changed_after_reading(file: File) -> str:
    return (
        f"This file changed after it was read. Only the {file.lines:,} payments listed here were "
        "accepted, and they stand. Send only the payments that are not listed, in a new file with "
        "a new message id."
    )
