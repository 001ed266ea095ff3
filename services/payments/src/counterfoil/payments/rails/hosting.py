"""Finds the rails. A rail is a folder here whose `app.py` has `attach`."""

import pkgutil
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError

from counterfoil.common.assets import Assets
from counterfoil.common.bus.inbox import Inbox
from counterfoil.common.database import Pool
from counterfoil.common.errors import Problem, invalid
from counterfoil.common.http.api import Api
from counterfoil.common.settings import Settings
from counterfoil.payments.payments.intake import Intake
from counterfoil.payments.payments.saga import Saga
from counterfoil.payments.rails.model import Rail
from counterfoil.payments.rails.news import News

Options = TypeVar("Options", bound=BaseModel)

_MANY = (list, tuple, dict, Sequence, Mapping)
_JSON: TypeAdapter[Any] = TypeAdapter(Any)

NAMES = tuple(found.name for found in pkgutil.iter_modules([Path(__file__).parent]) if found.ispkg)


@dataclass
class Host:
    """What a part of the service may use. Routes are served by every process.

    Its `tasks` and `inboxes` are run only by the processes whose `COUNTERFOIL_PARTS` name it.
    """

    name: str
    settings: Settings
    pool: Pool
    api: Api
    assets: Assets
    saga: Saga
    intake: Intake
    news: News
    # Closed when the service stops.
    resources: AsyncExitStack
    tasks: list[Callable[[], Coroutine[Any, Any, None]]] = field(default_factory=list)
    inboxes: list[Inbox] = field(default_factory=list)

    def options(self, model: type[Options]) -> Options | None:
        """`COUNTERFOIL_RAILS__<NAME>__*`, or None if none is set."""
        if self.name not in self.settings.rails:
            return None
        given = dict(self.settings.rails[self.name])
        try:
            for name, wanted in model.model_fields.items():
                # A variable is text, so a list or a mapping in one is JSON.
                if get_origin(wanted.annotation) in _MANY and isinstance(given.get(name), str):
                    given[name] = _JSON.validate_json(given[name])
            return model.model_validate(given)
        except ValidationError as error:
            variables = f"COUNTERFOIL_RAILS__{self.name.upper()}"
            raise Problem("misconfigured", f"{variables}: {invalid(error).detail}") from None


# Gives the way out, or None if the rail is not set up or only brings payments in.
Attach = Callable[[Host], Awaitable[Rail | None]]


async def attach(host: Host) -> Rail | None:
    start: Attach = import_module(f"{__package__}.{host.name}.app").attach
    return await start(host)
