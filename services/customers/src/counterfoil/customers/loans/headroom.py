"""Asks the read model for the headroom, on behalf of whoever is opening a loan."""

import logging
from functools import cached_property

import httpx
import msgspec

from counterfoil.common.errors import Problem
from counterfoil.common.settings import unset
from counterfoil.customers.loans.model import Reading

log = logging.getLogger(__name__)

_PATIENCE = 3


class ReadModel:
    def __init__(self, url: str | None) -> None:
        self._url = url
        self._used = False

    async def read(self, currency: str, authorization: bytes, traceparent: str) -> Reading:
        headers = {b"authorization": authorization, b"traceparent": traceparent.encode()}
        try:
            response = await self._http.get(f"/v1/headroom/{currency}", headers=headers)
            if response.is_success:
                return msgspec.json.decode(response.content, type=Reading)
            cause = f"HTTP {response.status_code}"
        except (httpx.HTTPError, msgspec.DecodeError) as error:
            cause = type(error).__name__
        log.warning("could not read the headroom", extra={"cause": cause})
        raise Problem("headroom_unknown", f"the read model did not give the headroom ({cause})")

    async def aclose(self) -> None:
        if self._used:
            await self._http.aclose()

    @cached_property
    def _http(self) -> httpx.AsyncClient:
        """Made when first needed, as loading certificates would slow every start."""
        if self._url is None:
            raise unset("URLS__READMODEL")
        self._used = True
        # A caller's token must not go to a proxy that the environment happens to name.
        return httpx.AsyncClient(base_url=self._url, timeout=_PATIENCE, trust_env=False)
