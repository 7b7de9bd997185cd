"""What the stages read, from a cross-domain dataset or from an ordinary RecBole one."""

from collections.abc import Iterator
from math import ceil
from typing import Any

import numpy as np
from recbole.data.interaction import Interaction

from recbole_cdr_plugin.core.rows import Cohort, Question, Rows
from recbole_cdr_plugin.data.dataset import CrossDomainDataset
from recbole_cdr_plugin.data.split import Training


class CrossDomainDataLoader:
    """One part of a built dataset. Stages take whole `Rows` from it; iterating gives RecBole's batches.

    RecBole's own loaders serve too, but cost seconds to build for samplers that no stage uses.
    """

    def __init__(self, config: Any, dataset: CrossDomainDataset) -> None:
        self.dataset = self._dataset = dataset
        self.step = config["train_batch_size"]

    def __len__(self) -> int:
        return ceil(len(self.dataset) / self.step)

    def __iter__(self) -> Iterator[Interaction]:
        return (self.dataset[first : first + self.step] for first in range(0, len(self.dataset), self.step))


def training_of(train_data: Any, valid_data: Any) -> Training:
    """On one domain, RecBole's validation rows stay out of the final model, as they do for its own models."""
    dataset = train_data._dataset
    if isinstance(dataset, CrossDomainDataset):
        return dataset.split.training
    everyone = Cohort(np.arange(dataset.user_num), Rows.empty(dataset.user_num, 1), rows_of(dataset))
    if not valid_data:
        return Training(everyone, everyone, None)
    asked = rows_of(valid_data._dataset)
    users = np.flatnonzero(asked.counts)
    return Training(everyone, everyone, Question(everyone.take(users), asked.take(users)))


def rows_of(dataset: Any) -> Rows:
    rows, config = dataset.inter_feat, dataset.config
    users, items = rows[dataset.uid_field].numpy(), rows[dataset.iid_field].numpy()
    values = rows[config["RATING_FIELD"]].numpy() if config["RATING_FIELD"] in rows else np.ones(len(users))
    return Rows.from_entries(users, items, values, (dataset.user_num, dataset.item_num))
