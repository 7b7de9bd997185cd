"""An experiment written out: result.json, the test rows and the model."""

import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from recbole_cdr_plugin.core import __version__
from recbole_cdr_plugin.core.atomic import ITEM, RATING, USER, atomic_path, is_title
from recbole_cdr_plugin.core.attributes import rows_of_known_ids
from recbole_cdr_plugin.core.catalogue import Catalogue, Shelf, owned_items
from recbole_cdr_plugin.core.files import replacing, write_text
from recbole_cdr_plugin.core.folder import CHECKPOINT, RESULT, TEST_ROWS
from recbole_cdr_plugin.core.layout import Layout
from recbole_cdr_plugin.core.rows import Cohort, Rows
from recbole_cdr_plugin.core.vocabulary import Vocabulary
from recbole_cdr_plugin.data.dataloader import rows_of, training_of
from recbole_cdr_plugin.data.dataset import CrossDomainDataset
from recbole_cdr_plugin.data.split import _joined
from recbole_cdr_plugin.runs.experiment import Experiment
from recbole_cdr_plugin.serving.embedders import PUBLISHED, SequenceEmbedder
from recbole_cdr_plugin.serving.saved import BY_ATTRIBUTES, RATED, UNTRAINED, Snapshot, save
from recbole_cdr_plugin.tables.atomic import read_header

LIBRARIES = ("recbole", "torch", "numpy", "pandas", "numba")


def write_outputs(experiment: Experiment, folder: Path) -> dict[str, Any]:
    """Returns what result.json holds."""
    family = experiment.config["model_family"]
    if family:
        save((_of_sequences if family == "sequential" else _of_stages)(experiment), folder)
    else:
        experiment.trainer._save_checkpoint(-1, verbose=False, saved_model_file=str(folder / CHECKPOINT))
    if experiment.outcome:
        with replacing(folder / TEST_ROWS) as partial:
            tested_rows(experiment).to_parquet(partial, index=False)
    versions = {"recbole_cdr_plugin": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in LIBRARIES}
    result = dict(experiment.result)
    result = {
        "model": result["model"],
        **result,
        "versions": versions,
        "settings": plain_settings(experiment.config),
    }
    result["curves"] = result.pop("curves")
    write_text(folder / RESULT, json.dumps(result, indent=1) + "\n")
    return result


def plain_settings(config: Any) -> dict[str, Any]:
    """As JSON, and with data_path as the user gave it."""
    settings = {key: value for key, value in config.final_config_dict.items() if key != "tensorboard_dir"}
    settings["data_path"] = str(Path(settings["data_path"]).parent)
    return json.loads(json.dumps(settings, default=str))


def tested_rows(experiment: Experiment) -> pd.DataFrame:
    """Each test row with the model's prediction for it, or its rank in the user's list (0 if absent)."""
    outcome, split = experiment.outcome, experiment.dataset.split
    assert outcome is not None
    known, asked = experiment.loaders[2]._dataset.question.known, outcome.asked
    columns = {
        USER: split.domains.users.tokens[known.users[asked.owners]],
        ITEM: split.domains.target.items.tokens[asked.columns],
        RATING: asked.values,
        "source_rows": known.source.counts[asked.owners],
        "item_training_rows": split.training.final.target.column_counts[asked.columns],
    }
    answer = {"rank": outcome.ranks} if outcome.predictions is None else {"prediction": outcome.predictions}
    return pd.DataFrame(columns | answer)


def _weights(model: torch.nn.Module) -> dict[str, np.ndarray]:
    return {name: tensor.cpu().numpy() for name, tensor in model.state_dict().items()}


def _of_stages(experiment: Experiment) -> Snapshot:
    dataset, model = experiment.dataset, experiment.model
    known, weights = training_of(experiment.loaders[0], None).final, _weights(model)
    if isinstance(dataset, CrossDomainDataset):
        users, items, catalogue = (
            dataset.split.domains.users,
            dataset.split.domains.target.items,
            dataset.split.catalogue,
        )
    else:
        users, items = (
            Vocabulary(dataset.field2id_token[f][1:].tolist()) for f in (dataset.uid_field, dataset.iid_field)
        )
        catalogue = Catalogue()
    has_attributes = model.target.items.has_attributes().cpu().numpy()[: len(items)]
    item_basis = np.where(
        known.target.column_counts > 0, RATED, np.where(has_attributes, BY_ATTRIBUTES, UNTRAINED)
    )
    user_vectors, item_vectors = (weights.pop(name) for name in PUBLISHED)
    for name in model.unsaved():
        del weights[name]
    is_cross = isinstance(dataset, CrossDomainDataset)
    if is_cross:
        target = dataset.split.domains.target
        owned = owned_items(
            _joined(catalogue, [d.rows for d in dataset.split.domains.sources]),
            target.rows,
            catalogue.twins_in(items),
        )
        titles = source_titles(dataset.root, Catalogue((Shelf(target.name, items),)))
    else:
        owned = known.target
        for loader in filter(None, experiment.loaders[1:]):
            owned = owned.followed_by(rows_of(loader._dataset))
        titles = source_titles(
            Path(dataset.dataset_path).parent, Catalogue((Shelf(dataset.dataset_name, items),))
        )
    limits = model.scale[2:].tolist()
    return Snapshot(
        plain_settings(experiment.config),
        model.layout,
        users,
        items,
        catalogue,
        known,
        user_vectors,
        item_vectors,
        model.basis(known),
        item_basis.astype(np.uint8),
        weights,
        limits if np.isfinite(limits).all() else None,
        source_titles(dataset.root, catalogue) if catalogue.shelves else Vocabulary([]),
        titles,
        owned,
        target.has_ratings if is_cross else experiment.config["RATING_FIELD"] in dataset.inter_feat,
    )


def _of_sequences(experiment: Experiment) -> Snapshot:
    """Users are served from their whole histories, held-out items included."""
    dataset, model = experiment.dataset, experiment.model
    starts, items = dataset.sequences()
    rows = Rows(
        starts.astype(np.int64), items.astype(np.int32), np.ones(len(items), np.float32), dataset.item_num
    )
    known = Cohort(np.arange(dataset.user_num), Rows.empty(dataset.user_num, 1), rows)
    user_vectors, user_basis = SequenceEmbedder(model.eval())(known)
    shares = (rows.column_counts / len(rows)).astype(np.float32)
    item_vectors = np.column_stack([model.item_vectors().detach().cpu().numpy(), shares])
    item_vectors[0] = 0
    layout = Layout(dataset.user_num, dataset.item_num, item_attributes=dataset.item_attributes)
    item_basis = np.where(rows.column_counts > 0, RATED, UNTRAINED).astype(np.uint8)
    vectors = user_vectors, item_vectors, user_basis, item_basis
    settings = plain_settings(experiment.config)
    return Snapshot(
        settings,
        layout,
        dataset.users,
        dataset.items,
        Catalogue(),
        known,
        *vectors,
        _weights(model),
        titles=source_titles(
            Path(dataset.dataset_path).parent, Catalogue((Shelf(dataset.dataset_name, dataset.items),))
        ),
        has_ratings=False,
    )


def source_titles(data_path: Path, catalogue: Catalogue) -> Vocabulary:
    """A title for each source item, from the `.item` files that have them."""
    titles = np.full(len(catalogue), "", object)
    for shelf, first in zip(catalogue.shelves, catalogue.firsts):
        path = atomic_path(data_path, shelf.name, "item")
        header = read_header(path) if path.exists() else {}
        for name in [name for name, kind in header.items() if is_title(name) and "token" in kind][:1]:
            numbers, table = rows_of_known_ids(path, ITEM, shelf.items, [name])
            titles[first + numbers] = table[name].to_numpy()
    return Vocabulary(titles[1:] if titles.any() else [])
