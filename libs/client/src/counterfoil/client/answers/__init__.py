"""What the services answer, where that is not also an event in `counterfoil.common.messages`.

Amounts are decimal strings with the currency's decimals, as they are in events. The everyday
answers can be imported from here. The rest are in `audit`, `close`, `days`, `reconciliation` and
`trends`, and the services' statuses in `counterfoil.common.telemetry.statuses`.
"""

# ruff: noqa: F403
from counterfoil.client.answers.admin import *
from counterfoil.client.answers.batches import *
from counterfoil.client.answers.customers import *
from counterfoil.client.answers.ledger import *
from counterfoil.client.answers.payments import *
from counterfoil.client.answers.readmodel import *
from counterfoil.client.answers.webhooks import *
