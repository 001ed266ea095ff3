"""Which faults strike, and together with which. It follows from the seed and the count alone.

A fault is named by its method of `Faults`, with its target after a space.
"""

import random

from chaos.world import SERVICES

_PAUSES = [f"pause {name}" for name in (*SERVICES, "sandbox", "postgres", "kafka")]
_KILLS = [f"kill {name}" for name in (*SERVICES, "sandbox")]
_RECORDS = ["repeat_records", "garbage_records"]
_CUTS = ["cut_database", "cut_client"]
# How many of each there are in a thousand. A kill costs a process's start, so those are fewer.
_CHEAP = {
    **dict.fromkeys(_PAUSES, 25),
    **dict.fromkeys(_KILLS, 14),
    **dict.fromkeys(_RECORDS + _CUTS, 135),
    "rebalance": 45,
    "kill postgres": 12,
    "kill kafka": 4,
}
# These steer processes themselves, so only the faults beside them here may keep them company.
_DEAR = {
    "stale_relay": (4, _RECORDS + _CUTS),
    "stale_day_runner": (4, _RECORDS),
    "full_disk": (4, _RECORDS + _CUTS),
    "lose_kafka": (3, ["cut_client"]),
    "broker_outage": (3, ["cut_client", "pause postgres", "pause payments", "pause ledger"]),
}
KINDS = (*_CHEAP, *_DEAR)
_TOGETHER, _COMPANY = 14, 8

SHORT = [
    ["lose_kafka"],
    [*_RECORDS * 4, *_CUTS * 3, "rebalance", *_PAUSES],
    [*_KILLS, "kill postgres", "kill kafka"],
]


def bursts(seed, count):
    """Lists of faults that strike together. Each kind also strikes alone, to time its recovery."""
    dice = random.Random(f"{seed} plan")

    def share(in_a_thousand):
        return max(1, round(in_a_thousand * count / 1000))

    planned = [[kind] for kind in _CHEAP for _ in range(share(3 if kind.startswith("kill") else 2))]
    for kind, (times, company) in _DEAR.items():
        planned += [[kind, *dice.choices(company, k=_COMPANY)] for _ in range(share(times))]
    while sum(map(len, planned)) < count:
        burst = dice.choices([*_CHEAP], [*_CHEAP.values()], k=dice.randint(2, 2 * _TOGETHER))
        planned.append(burst[: count - sum(map(len, planned))])
    dice.shuffle(planned)
    while (excess := sum(map(len, planned)) - count) > 0:
        planned[-1:] = filter(None, [planned[-1][:-excess]])
    return planned


def timed_as(burst):
    return burst[0] if len(burst) == 1 or burst[0] in _DEAR else "several at once"


def rounds(planned, size):
    """The history is checked after each."""
    gathered = [[]]
    for burst in planned:
        if sum(map(len, gathered[-1])) >= size:
            gathered.append([])
        gathered[-1].append(burst)
    return gathered
