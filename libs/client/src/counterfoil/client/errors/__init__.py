"""One exception for each problem code, in two families that a caller must tell apart.

`Refused` means that the request did nothing. `OutcomeUnknown` means that a write may or may not
have happened: send it again with the same id, never with a new one.
"""

# ruff: noqa: F403
from counterfoil.client.errors.customers import *
from counterfoil.client.errors.families import *
from counterfoil.client.errors.general import *
from counterfoil.client.errors.ledger import *
from counterfoil.client.errors.payments import *
