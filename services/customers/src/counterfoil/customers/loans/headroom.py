"""Asks the read model for the headroom, on behalf of whoever is opening a loan."""

import logging

import httpx
import msgspec

from counterfoil.common.errors import Problem
from counterfoil.common.settings import unset
from counterfoil.customers.loans.model import Reading
from counterfoil.customers.neighbours import Http

log = logging.getLogger(__name__)

_PATIENCE = 3


class ReadModel:
    def __init__(self, http: Http, url: str | None) -> None:
        self._http = http
        self._url = url

    async def read(self, currency: str, authorization: bytes, traceparent: str) -> Reading:
        if self._url is None:
            raise unset("URLS__READMODEL")
        url = f"{self._url.rstrip('/')}/v1/headroom/{currency}"
        headers = {b"authorization": authorization, b"traceparent": traceparent.encode()}
        try:
            response = await self._http().get(url, headers=headers, timeout=_PATIENCE)
            if response.is_success:
                return msgspec.json.decode(response.content, type=Reading)
            cause = f"HTTP {response.status_code}"
        except (httpx.HTTPError, msgspec.DecodeError) as error:
            cause = type(error).__name__
        log.warning("could not read the headroom", extra={"cause": cause})
        raise Problem("headroom_unknown", f"the read model did not give the headroom ({cause})")
