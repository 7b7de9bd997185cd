"""From a snapshot to what scores. The estimator, and with it torch, is loaded only when it is needed."""

from functools import partial
from typing import Any

from recbole_cdr_plugin.core.errors import SavedModelError
from recbole_cdr_plugin.scoring.inner_product import InnerProductScorer
from recbole_cdr_plugin.scoring.scorer import Scorer
from recbole_cdr_plugin.serving.snapshot import Snapshot

# What RecBole's Config works out for itself.
DERIVED = ("MODEL_TYPE", "MODEL_INPUT_TYPE", "eval_type", "device", "local_rank")


def load_scorer(snapshot: Snapshot, model: Any) -> Scorer:
    """`model` is the class or `module:Class` that the caller named, if any."""
    if vectors := snapshot.group("scorer"):
        return InnerProductScorer(partial(_load_estimator, snapshot, model), **vectors)
    return _load_estimator(snapshot, model).scorer()


def _load_estimator(snapshot: Snapshot, model: Any) -> Any:
    from recbole_cdr_plugin.estimators.factory import build_estimator
    from recbole_cdr_plugin.settings.models import MODELS, find_model, model_name

    settings, name = snapshot.settings, snapshot.settings["model"]
    if model is None and name not in MODELS:
        raise SavedModelError(
            f"This model needs the code of {name}, which a saved model may not import by itself. "
            f"If you trust it, give --model={name}."
        )
    entry = find_model(name if model is None else model_name(model))
    if entry.kind == "recbole":
        from recbole_cdr_plugin.recbole.configuring import literal_config
        from recbole_cdr_plugin.recbole.stock import RecBoleEstimator

        given = {key: value for key, value in settings.items() if key not in DERIVED} | {"use_gpu": False}
        estimator: Any = RecBoleEstimator(literal_config(entry.path, None, given), snapshot.schema)
    else:
        estimator = build_estimator(entry, settings, snapshot.schema)
    try:
        estimator.load_state(snapshot.group("state"))
    except (RuntimeError, KeyError) as error:
        raise SavedModelError(f"The saved weights are not those of {entry.path}: {error}") from None
    return estimator
