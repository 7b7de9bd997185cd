"""Runs one cell, in whichever process it is sent to."""

import logging
import threading
import traceback
from collections.abc import Callable
from math import inf
from pathlib import Path
from typing import Any

from recbole_cdr_plugin.benchmark.fingerprint import inputs_digest
from recbole_cdr_plugin.benchmark.grid import Cell
from recbole_cdr_plugin.benchmark.measures import summed
from recbole_cdr_plugin.benchmark.records import Record
from recbole_cdr_plugin.benchmark.search import candidates
from recbole_cdr_plugin.core.errors import CdrError, DataError

Answer = bytes | str  # a record, or why there is none
Receiver = Callable[[Cell, Answer], None]
WORKER_DIED = "Its process died, perhaps for lack of memory. Try fewer workers."

logger = logging.getLogger("recbole_cdr_plugin")
_training = threading.Lock()  # random generators and the current GPU belong to the whole process
_stages: dict[Any, dict[str, Any]] = {}  # the fitted stages of the latest group alone, which bounds memory


def run_cell(cell: Cell) -> Answer:
    with _training:
        if cell.group not in _stages:
            forget_stages()
        level = logger.level
        logger.setLevel(logging.WARNING)
        try:
            _check_inputs(cell)
            record = _record(cell, _stages.setdefault(cell.group, {}))
            _check_inputs(cell)
            return record.to_bytes()
        except Exception as error:
            return _cause(error)
        finally:
            logger.setLevel(level)


def forget_stages() -> None:
    _stages.clear()


def _check_inputs(cell: Cell) -> None:
    if inputs_digest(cell.settings) != cell.inputs:
        raise DataError("The worker's data files or plugin code differ from those that the grid began with.")


def _cause(error: Exception) -> str:
    text = " ".join(str(error).split())
    if isinstance(error, CdrError):
        return text
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {text} ({Path(place.filename).name}, line {place.lineno})"


def _best_on_validation(cell: Cell, stages: dict[str, Any]) -> Any:
    """The experiment of the search's best candidate. Its test figures have no say."""
    from recbole_cdr_plugin.runs.experiment import run_experiment

    best, best_score = None, -inf
    for values in candidates(cell.search):
        experiment = run_experiment(cell.settings | values, stages, with_baselines=False)
        config, validated = experiment.config, experiment.result["best_valid_result"] or {}
        figure = validated.get(config["valid_metric"].lower())
        if figure is None and cell.search:
            raise DataError("A search is decided on validation, and this split has none.")
        experiment.result |= {
            "searched": values,
            "valid": {} if figure is None else {config["valid_metric"].lower(): figure},
        }
        score = (figure or 0) * (1 if config["valid_metric_bigger"] else -1)
        if score > best_score:
            best, best_score = experiment, score
    return best


def _record(cell: Cell, stages: dict[str, Any]) -> Record:
    from recbole_cdr_plugin.benchmark.insides import attention_rows, target_vectors
    from recbole_cdr_plugin.estimators.bridged import Bridged
    from recbole_cdr_plugin.runs.warm_start import warmed

    experiment, settings = _best_on_validation(cell, stages), cell.settings
    estimator, split, outcome = experiment.model.estimator, experiment.split, experiment.outcome
    test = compared = experiment.test
    if not (outcome and test and compared and split.test):
        raise DataError("No test user has a row to be tested on.")
    if "warm_start" in experiment.result:
        compared = warmed(experiment.trainer, split.test)
        outcome = experiment.trainer.outcome(compared)
    result = experiment.result | {"device": str(experiment.config["device"]), "settings": settings}
    arrays = summed(outcome, result["test_result"], compared.histories.source.counts, experiment.item_counts)
    if isinstance(estimator, Bridged) and not settings["shuffle_histories"]:
        arrays |= target_vectors(estimator.eval(), test)
        result["attention"] = attention_rows(estimator, test)
    return Record(result, arrays)
