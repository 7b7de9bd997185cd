"""RecBole's sequential dataset, with each history stored once and not once per prefix."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from recbole.data.dataset import SequentialDataset
from recbole.data.interaction import Interaction
from recbole.utils import FeatureSource, FeatureType

from recbole_cdr_plugin.core.attributes import Attribute, read_attributes
from recbole_cdr_plugin.core.errors import DataError, SettingsError
from recbole_cdr_plugin.core.ranges import require_counts
from recbole_cdr_plugin.core.vocabulary import Vocabulary
from recbole_cdr_plugin.tables.atomic import read_atomic, read_header

PLACE = "history_place"  # where a row's item stands in `sequences()`


class SequenceDataset(SequentialDataset):
    """Filtering, numbering and splitting are RecBole's. A row gets its item list when it is read."""

    inter_feat: Any

    def __init__(self, config: Any) -> None:
        _check_settings(config)
        super().__init__(config)
        self.users, self.items = (
            Vocabulary(self.field2id_token[field][1:].tolist()) for field in (self.uid_field, self.iid_field)
        )
        self.item_attributes = self._read_item_attributes()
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

    def _path(self, suffix: str) -> Path:
        return Path(self.dataset_path) / f"{self.dataset_name}.{suffix}"

    def _load_data(self, token: str, dataset_path: str) -> None:
        if not self._path("inter").is_file():
            raise DataError(f"{self._path('inter')} does not exist. Check dataset and data_path.")
        super()._load_data(token, dataset_path)

    def _load_feat(self, filepath: str, source: Any) -> pd.DataFrame | None:
        """Unlike RecBole's reader, this keeps ids such as "NA". Nothing here reads sequence fields."""
        wanted, unwanted = self._get_load_and_unload_col(source)
        if source == FeatureSource.INTERACTION and wanted is not None:
            wanted |= {self.uid_field, self.iid_field, self.time_field}
        if wanted == set():
            return None
        types = {
            field: FeatureType(kind)
            for field, kind in read_header(Path(filepath)).items()
            if kind in ("token", "float")
            and (wanted is None or field in wanted)
            and field not in (unwanted or ())
        }
        for field, kind in types.items():
            self.set_field_property(field, kind, source, 1)
        rows = read_atomic(Path(filepath), types).to_pandas()
        rows = rows.mask(rows == "")
        return self._complete_interactions(rows) if source == FeatureSource.INTERACTION else rows

    def _complete_interactions(self, rows: pd.DataFrame) -> pd.DataFrame:
        path, ids, time = self._path("inter"), [self.uid_field, self.iid_field], self.time_field
        for field in ids:
            if self.field2type.get(field) != FeatureType.TOKEN:
                raise DataError(f"{path} has no column {field}:token.")
        if time not in rows:
            self.logger.warning(f"{path} has no {time}, so the order of its rows is taken as time.")
            self.set_field_property(time, FeatureType.FLOAT, FeatureSource.INTERACTION, 1)
            rows[time] = np.arange(len(rows), dtype=float)
        if self.field2type[time] != FeatureType.FLOAT:
            raise DataError(f"The column {time} of {path} must be a float.")
        if n_undated := rows[time].isna().sum():
            self.logger.warning(f"{n_undated} rows of {path} have no {time} and count as the oldest.")
            rows[time] = rows[time].fillna(np.nan_to_num(rows[time].min()) - 1)
        complete = rows.dropna(subset=ids, ignore_index=True)
        if len(complete) < len(rows):
            self.logger.warning(f"{len(rows) - len(complete)} rows of {path} lack an id and are left out.")
        return complete

    def _reset_index(self) -> None:
        if not self.inter_feat[self.uid_field].duplicated().any():
            raise DataError(f"After filtering, no user of {self._path('inter')} has two items to learn from.")
        super()._reset_index()

    def _fill_nan(self) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # about pandas 3, which the package excludes
            super()._fill_nan()

    def _read_item_attributes(self) -> list[Attribute]:
        path, fields = self._path("item"), self.config["item_attributes"]
        if fields and not path.is_file():
            raise DataError(f"item_attributes names {fields}, but {path} does not exist.")
        if fields == [] or not path.is_file():
            return []
        return read_attributes(
            path, self.iid_field, self.items, [fields] if isinstance(fields, str) else fields
        )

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
    require_counts(MAX_ITEM_LIST_LENGTH=config["MAX_ITEM_LIST_LENGTH"])
    if not isinstance(config["item_attributes"], list | str | None):
        raise SettingsError(f"item_attributes must be a list of fields, not {config['item_attributes']!r}.")
    if config["benchmark_filename"] is not None:
        raise SettingsError(f"{config['model']} needs whole histories, so it cannot use benchmark_filename.")
    if config["eval_args"]["order"] != "TO":
        raise SettingsError(f"{config['model']} needs `order: TO` in eval_args.")
