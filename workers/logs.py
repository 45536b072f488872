"""Logs as lines of JSON, with no sequence or secret in them."""

import json
import logging
import re
from datetime import UTC, datetime

from foldjury.errors import without_sequences

STANDARD = {*vars(logging.makeLogRecord({})), "message", "color_message"}
# A job's whole id opens it, so that is a secret too.
SECRETS = re.compile(r"fj_[\w-]{20,}|(?<=://)[^/@\s]+(?=@)|(?<=\b[0-9a-f]{8})[0-9a-f]{24}\b")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        entry |= {key: value for key, value in vars(record).items() if key not in STANDARD}
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return SECRETS.sub("...", without_sequences(json.dumps(entry, default=str)))


def configure_logs() -> None:
    (handler := logging.StreamHandler()).setFormatter(JsonFormatter())
    # Libraries log URLs at INFO, and one remote service takes the sequence in its URL.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("foldjury").setLevel(logging.INFO)
