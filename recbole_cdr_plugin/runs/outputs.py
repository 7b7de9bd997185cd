"""An experiment as a result, a snapshot for serving, and the files of a run's folder."""

import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from recbole_cdr_plugin.core import __version__
from recbole_cdr_plugin.core.atomic import ITEM, RATING, USER
from recbole_cdr_plugin.core.files import replacing, write_text
from recbole_cdr_plugin.core.folder import CHECKPOINT, RESULT, TEST_ROWS
from recbole_cdr_plugin.core.histories import ItemBasis
from recbole_cdr_plugin.runs.experiment import Experiment
from recbole_cdr_plugin.scoring.inner_product import InnerProductScorer
from recbole_cdr_plugin.serving.saved import save
from recbole_cdr_plugin.serving.snapshot import Snapshot
from recbole_cdr_plugin.settings.stock import stock_models

LIBRARIES = ("recbole", "torch", "numpy", "pandas", "numba")


def write_outputs(experiment: Experiment, folder: Path) -> dict[str, Any]:
    """Returns what result.json holds."""
    save(snapshot_of(experiment.served), folder)
    if experiment.config["model_spec"] in stock_models():
        experiment.served.model.estimator.trainer._save_checkpoint(
            -1, verbose=False, saved_model_file=str(folder / CHECKPOINT)
        )
    if experiment.outcome:
        with replacing(folder / TEST_ROWS) as partial:
            tested_rows(experiment).to_parquet(partial, index=False)
    result = result_of(experiment)
    write_text(folder / RESULT, json.dumps(result, indent=1, default=float) + "\n")
    return result


def result_of(experiment: Experiment) -> dict[str, Any]:
    versions = {"recbole_cdr_plugin": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in LIBRARIES}
    result = experiment.result | {"versions": versions, "settings": plain_settings(experiment.config)}
    result["curves"] = result.pop("curves")  # the longest goes last
    return result


def plain_settings(config: Any) -> dict[str, Any]:
    """As JSON, and with the model and data_path as the user gave them."""
    settings = {key: value for key, value in config.final_config_dict.items() if key != "tensorboard_dir"}
    settings["model"], settings["data_path"] = (
        settings.pop("model_spec"),
        str(Path(settings["data_path"]).parent),
    )
    return json.loads(json.dumps(settings, default=str))


def snapshot_of(experiment: Experiment) -> Snapshot:
    split, estimator = experiment.split, experiment.model.estimator
    snapshot = Snapshot.of(plain_settings(experiment.config), split.schema, split.final, split.owned)
    snapshot.arrays["item_basis"] = ItemBasis.of(split.final.target, estimator.described_items())
    snapshot.add("medians", getattr(experiment.model, "medians", {}))
    snapshot.add("state", estimator.state())
    scorer = estimator.scorer()
    if isinstance(scorer, InnerProductScorer):
        snapshot.add("scorer", scorer.arrays(split.schema.relevant(split.final)))
    return snapshot


def tested_rows(experiment: Experiment) -> pd.DataFrame:
    """Each test row with the model's prediction for it, or its rank in the user's list (0 if absent)."""
    outcome, split, test = experiment.outcome, experiment.split, experiment.test
    assert outcome and test
    held_out, schema = test.interactions, split.schema
    user_ids = schema.users.tokens[test.histories.users] if test.user_ids is None else test.user_ids
    item_ids = schema.target.items.tokens if test.item_ids is None else test.item_ids
    columns = {
        USER: user_ids[held_out.users],
        ITEM: item_ids[held_out.items],
        RATING: held_out.values,
        "source_rows": test.histories.source.counts[held_out.users],
        "item_training_rows": experiment.item_counts[held_out.items],
    }
    answer = {"rank": outcome.ranks} if outcome.predictions is None else {"prediction": outcome.predictions}
    return pd.DataFrame(columns | answer)
