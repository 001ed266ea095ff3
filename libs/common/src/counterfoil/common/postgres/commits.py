"""Nothing is answered or published on the strength of a commit that the standby has not got.

PostgreSQL commits locally, and hides the rows while it waits for its synchronous standby. Two
things show them too soon: cancelling that wait, and restarting the server. A replay would then be
answered from rows that a failover loses. So we never cancel a statement that may be committing,
and a new connection is used only once the standby has all that the server holds.
"""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import asyncpg

if TYPE_CHECKING:
    _Connection = asyncpg.Connection[asyncpg.Record]
else:
    _Connection = asyncpg.Connection

_GRACE_SECONDS = 1
STANDBY_SECONDS = 5


class CarefulConnection(_Connection):
    _has_nothing_to_show = False

    def _cancel_current_command(self, sent: "asyncio.Future[None]", ended: Any = None) -> None:
        """asyncpg calls this when a statement runs out of time, or its caller is cancelled."""
        inner: Any = self
        # `_top_xact` is set from BEGIN until just before COMMIT is sent, but never in a `Chain`.
        if inner._top_xact or self._has_nothing_to_show:
            inner._cancellations.add(asyncio.create_task(inner._cancel(sent, ended)))
            return
        sent.set_result(None)
        # Hanging up ends a statement that is at work, but leaves a commit to its wait.
        hanging_up = asyncio.get_running_loop().call_later(_GRACE_SECONDS, self.terminate)
        ended.add_done_callback(lambda _: hanging_up.cancel())

    async def make_durable(self, keep_setting: bool) -> None:
        """Unless `keep_setting`, overrule a default that would not wait for disk or standby."""
        ((setting, standbys),) = await self.fetch(
            "SELECT current_setting('synchronous_commit'),"
            " current_setting('synchronous_standby_names')"
        )
        if setting in ("off", "local") and not keep_setting:
            await self.execute("SET synchronous_commit = on")
        if standbys:
            await self._await_standby()

    async def _await_standby(self) -> None:
        """Commit an empty record. An old primary whose standby was promoted never gets past it."""
        self._has_nothing_to_show = True
        try:
            await self.execute(
                "SET LOCAL synchronous_commit = on;"
                " SELECT pg_logical_emit_message(true, 'counterfoil', '')",
                timeout=STANDBY_SECONDS,
            )
        except BaseException as error:
            # This sends the cancellation, without which the server's process would wait on.
            with suppress(Exception):
                await self.close(timeout=_GRACE_SECONDS)
            if isinstance(error, TimeoutError):
                detail = "PostgreSQL's synchronous standby does not confirm commits"
                raise ConnectionError(detail) from None
            raise
        self._has_nothing_to_show = False
