"""One JSON object a line, on standard error. Facts go in `extra`, never personal data."""

import logging

from pythonjsonlogger.json import JsonFormatter


def configure(service: str, level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(
        JsonFormatter(
            ["levelname", "name", "message"],
            rename_fields={"levelname": "level", "name": "logger"},
            static_fields={"service": service},
            timestamp="time",
        )
    )
    logging.basicConfig(level=level, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for talkative in ("uvicorn", "httpx", "asyncssh"):
        logging.getLogger(talkative).setLevel(logging.WARNING)
    # With the broker down aiokafka logs each retry, ten a second. Our loops report the outage.
    if level != "DEBUG":
        logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
