"""A run's log file."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

logger = logging.getLogger("recbole_cdr_plugin")


@contextmanager
def logging_to(path: Path) -> Iterator[None]:
    """The file gets every line, and the caller's handlers only those of the level that they chose.

    A full disk stops the run at once, where a logging handler would print a traceback for each line.
    """
    formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    own_level, chosen_level = logger.level, logger.getEffectiveLevel()
    with open(path, "w", encoding="utf-8", buffering=1) as file:

        def write(record: logging.LogRecord) -> bool:
            record.msg = re.sub(r"\x1b\[[\d;]*m", "", str(record.msg))  # RecBole colours its lines
            print(formatter.format(record), file=file)
            return record.levelno >= chosen_level

        logger.addFilter(write)
        logger.setLevel(logging.DEBUG)
        try:
            yield
        finally:
            logger.removeFilter(write)
            logger.setLevel(own_level)
