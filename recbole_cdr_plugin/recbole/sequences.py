"""RecBole's sequential dataset, with each history stored once and not once per prefix."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from recbole.data.dataset import SequentialDataset
from recbole.data.interaction import Interaction
from recbole.utils import FeatureSource, FeatureType

from recbole_cdr_plugin.core.errors import DataError, SettingsError
from recbole_cdr_plugin.core.histories import HeldOut, Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.data.split import Split
from recbole_cdr_plugin.recbole.one_domain import OneDomainDataset

PLACE = "history_place"  # where a row's item stands in `sequences()`


class SequenceDataset(OneDomainDataset, SequentialDataset):
    """Filtering, numbering and splitting are RecBole's. A row gets its item list when it is read."""

    def __init__(self, config: Any) -> None:
        _check_settings(config)
        super().__init__(config)
        self.inter_feat = self.inter_feat.sort_values([self.uid_field, self.time_field], ignore_index=True)
        self._history = self.inter_feat[self.iid_field].to_numpy(np.int64, copy=True)
        self._starts = np.searchsorted(self.inter_feat[self.uid_field], np.arange(self.user_num + 1))

    def sequences(self) -> tuple[np.ndarray, np.ndarray]:
        """(starts, items): user u's whole history, oldest first, is items[starts[u]:starts[u + 1]]."""
        return self._starts, self._history

    def target_places(self) -> np.ndarray:
        """Where the items that this split predicts stand in `sequences()`, in rising order."""
        return np.sort(self.inter_feat[PLACE].numpy())

    def __getitem__(self, index: Any, join: bool = True) -> Any:
        rows = super().__getitem__(index, join)
        if isinstance(rows, Interaction) and PLACE in rows:
            end, length = rows[PLACE][..., None], rows[self.item_list_length_field][..., None]
            places = end - length + torch.arange(self.max_item_list_len)
            items = torch.from_numpy(self._history)[places.minimum(end)]
            rows[self.item_id_list_field] = items * (places < end)
        return rows

    def _split(self, train: Interactions, valid: Interactions, test: Interactions) -> Split:
        """Users are served from their whole histories, held-out items included."""
        ones = np.ones(len(self._history), np.float32)
        whole = Interactions(
            self._starts.astype(np.int64), self._history.astype(np.int32), ones, self.item_num
        )
        known = Histories(np.arange(self.user_num), Interactions.empty(self.user_num, 1), whole)
        return Split(self.schema, known, HeldOut(known, valid), known, HeldOut(known, test), whole)

    def _get_load_and_unload_col(self, source: Any) -> tuple[Any, Any]:
        wanted, unwanted = super()._get_load_and_unload_col(source)
        if source == FeatureSource.INTERACTION and wanted is not None:
            wanted = (wanted | {self.uid_field, self.iid_field, self.time_field}) - {
                self.config["RATING_FIELD"]
            }
        return wanted, unwanted

    def _checked(self, rows: pd.DataFrame, path: str) -> pd.DataFrame:
        rows, time = super()._checked(rows, path), self.time_field
        if time not in rows:
            self.logger.warning(f"{path} has no {time}, so the order of its rows is taken as time.")
            self.set_field_property(time, FeatureType.FLOAT, FeatureSource.INTERACTION, 1)
            rows[time] = np.arange(len(rows), dtype=float)
        if self.field2type[time] != FeatureType.FLOAT:
            raise DataError(f"The column {time} of {path} must be a float.")
        if n_undated := rows[time].isna().sum():
            self.logger.warning(f"{n_undated} rows of {path} have no {time} and count as the oldest.")
            rows[time] = rows[time].fillna(np.nan_to_num(rows[time].min()) - 1)
        return rows

    def _reset_index(self) -> None:
        if not self.inter_feat[self.uid_field].duplicated().any():
            raise DataError(f"After filtering, no user of {self.dataset_name} has two items to learn from.")
        super()._reset_index()

    def _dataframe_to_interaction(self, data: pd.DataFrame) -> Interaction:
        rows = super()._dataframe_to_interaction(data)
        if self.time_field in data:  # float32 would round today's Unix times to 128 seconds
            rows[self.time_field] = torch.tensor(data[self.time_field].to_numpy(np.float64))
        return rows

    def data_augmentation(self) -> None:
        """One row for each item but a user's first, as in RecBole."""
        self.item_id_list_field = self.iid_field + self.config["LIST_SUFFIX"]
        source = FeatureSource.INTERACTION
        self.set_field_property(
            self.item_id_list_field, FeatureType.TOKEN_SEQ, source, self.max_item_list_len
        )
        self.set_field_property(self.item_list_length_field, FeatureType.TOKEN, source, 1)
        places = torch.arange(len(self._history))
        n_earlier = places - torch.from_numpy(self._starts)[self.inter_feat[self.uid_field]]
        self.inter_feat[PLACE] = places
        self.inter_feat[self.item_list_length_field] = n_earlier.clamp(max=self.max_item_list_len)
        self.inter_feat = self.inter_feat[places[n_earlier > 0]]


def _check_settings(config: Any) -> None:
    if config["benchmark_filename"] is not None:
        raise SettingsError(f"{config['model']} needs whole histories, so it cannot use benchmark_filename.")
    if config["eval_args"]["order"] != "TO":
        raise SettingsError(f"{config['model']} needs `order: TO` in eval_args.")
