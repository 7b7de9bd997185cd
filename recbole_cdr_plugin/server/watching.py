"""A run's folder, and the last whole model that it held."""

import logging
import threading
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from recbole_cdr_plugin.core.folder import DESCRIPTION, WEIGHTS
from recbole_cdr_plugin.data.files import file_stamp
from recbole_cdr_plugin.server.metrics import LOADS
from recbole_cdr_plugin.serving.recommender import Recommender

logger = logging.getLogger("uvicorn.error")
SECONDS_BETWEEN_LOOKS = 0.5


@dataclass(frozen=True)
class Loaded:
    """A request takes one of these and keeps it, so no answer mixes two models."""

    recommender: Recommender
    facts: dict[str, str]


class Watcher:
    """Raises CdrError if the folder holds no whole model to begin with."""

    def __init__(self, folder: Path, model: str | None) -> None:
        self.folder, self.model = folder, model
        self.error: str | None = None  # why the folder's present files are not the ones served
        self.stopped = threading.Event()
        self._stamps = self._present_stamps()
        self.loaded = self._load()

    def watch(self) -> None:
        while not self.stopped.wait(SECONDS_BETWEEN_LOOKS):
            self.look()

    def look(self) -> None:
        if (stamps := self._present_stamps()) == self._stamps:
            return
        self._stamps = stamps
        try:
            self.loaded, self.error = self._load(), None
            logger.info("Now serving %(model)s %(model_id)s.", self.loaded.facts)
        except Exception as error:  # whatever is wrong with the new files, the old model serves on
            self.error = str(error) or type(error).__name__
            logger.warning("Keeping the model that is loaded: %s", self.error)
        LOADS.labels("refused" if self.error else "served").inc()

    def _present_stamps(self) -> list[Any]:
        try:
            return [file_stamp(self.folder / name) for name in (DESCRIPTION, WEIGHTS)]
        except OSError:
            return []

    def _load(self) -> Loaded:
        recommender = Recommender(self.folder, self.model)
        recommender.warm_up()
        facts = {
            "model": recommender.settings["model"],
            "model_id": recommender.saved.description["weights_sha256"][:16],
            "loaded_at": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        }
        return Loaded(recommender, facts)
