"""The loader of a cross-domain dataset's parts."""

from collections.abc import Iterator
from math import ceil
from typing import Any

from recbole.data.interaction import Interaction

from recbole_cdr_plugin.recbole.datasets import CrossDomainDataset


class CrossDomainDataLoader:
    """Stages take the whole split from its dataset; iterating gives RecBole's batches.

    RecBole's own loaders serve too, but cost seconds to build for samplers that no stage uses.
    """

    def __init__(self, config: Any, dataset: CrossDomainDataset) -> None:
        self.dataset = self._dataset = dataset
        self.step = config["train_batch_size"]

    def __len__(self) -> int:
        return ceil(len(self.dataset) / self.step)

    def __iter__(self) -> Iterator[Interaction]:
        return (self.dataset[first : first + self.step] for first in range(0, len(self.dataset), self.step))
