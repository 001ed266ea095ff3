"""Ends the sessions of a process that is paused or hung, which would hold their locks for ever.

PostgreSQL's own timeouts end a session that is idle, or that cannot send. They miss one whose
client stopped between preparing a statement and running it, as that session counts as active. So
the other processes of the same service look for those.
"""

import logging
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from counterfoil.common.database import Connection

log = logging.getLogger(__name__)

SILENCE = "15s"
LOOK_SECONDS = 5
# A COPY waits for its client again and again, so it is given as long as any may take.
COPY_SECONDS = 600


async def end_abandoned(connection: "Connection") -> None:
    ended = await connection.fetch(
        """
        SELECT pid, pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND usename = session_user
          AND application_name = current_setting('application_name')
          AND state = 'active' AND wait_event = 'ClientRead'
          AND clock_timestamp() - state_change
              > CASE WHEN query LIKE 'COPY %' THEN $2::text ELSE $1::text END::interval
        """,
        SILENCE,
        f"{COPY_SECONDS}s",
    )
    for row in ended:
        log.warning("ended the session of a process that is silent", extra={"pid": row["pid"]})
