"""One ordinary dataset: filtered, numbered and split by RecBole, but read by the plugin's reader."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from recbole.data.dataset import Dataset
from recbole.utils import FeatureSource, FeatureType

from recbole_cdr_plugin.core.errors import CdrError, DataError
from recbole_cdr_plugin.core.histories import HeldOut, Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.core.vocabulary import Vocabulary
from recbole_cdr_plugin.data.describing import Describer
from recbole_cdr_plugin.data.domains import Domain, Domains
from recbole_cdr_plugin.data.files import AtomicFiles
from recbole_cdr_plugin.data.split import Split
from recbole_cdr_plugin.settings.models import find_model
from recbole_cdr_plugin.settings.run import FilesConfig, TaskConfig


def describer_of(config: Any, frames: Any = ()) -> Describer:
    settings = config.final_config_dict
    task, root = (
        TaskConfig.of(settings),
        Path(config["data_path"]).parent,
    )  # RecBole appends the dataset's name
    model = find_model(config["model_spec"]).config_class(task).of(settings)
    return Describer(
        AtomicFiles(root, FilesConfig.of(settings)),
        task,
        model,
        [*frames, *(settings.get("domain_settings") or ())],
    )


class OneDomainDataset(Dataset):
    """Our reader keeps ids such as "NA" and refuses a stray quote. It reads no sequence fields."""

    inter_feat: Any

    def __init__(self, config: Any) -> None:
        describer = describer_of(config)
        self.files = describer.files
        try:
            super().__init__(config)
        except CdrError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise DataError(f"RecBole cannot load {config['dataset']} with these settings: {error}") from None
        users, items = (
            Vocabulary(self.field2id_token[f][1:].tolist()) for f in (self.uid_field, self.iid_field)
        )
        rating, unused = config["RATING_FIELD"], (config["unused_col"] or {}).get("inter", ())
        has_ratings = rating in self.inter_feat and rating not in unused
        target = Domain(self.dataset_name, items, Interactions.empty(len(users), len(items)), has_ratings)
        self.schema = describer(Domains(users, (), target))

    def _download(self) -> None:
        raise DataError(f"{self.dataset_path} does not exist. Check dataset and data_path.")

    def _load_feat(self, filepath: str, source: Any) -> pd.DataFrame | None:
        wanted, unwanted = self._get_load_and_unload_col(source)
        if wanted == set():
            return None
        types = {
            field: FeatureType(kind)
            for field, kind in self.files.header(Path(filepath)).items()
            if kind in ("token", "float")
            and (wanted is None or field in wanted)
            and field not in (unwanted or ())
        }
        for field, kind in types.items():
            self.set_field_property(field, kind, source, 1)
        rows = self.files.read(Path(filepath), types).to_pandas()
        rows = rows.mask(rows == "")
        return self._checked(rows, filepath) if source == FeatureSource.INTERACTION else rows

    def _checked(self, rows: pd.DataFrame, path: str) -> pd.DataFrame:
        ids = [self.uid_field, self.iid_field]
        for field in ids:
            if self.field2type.get(field) != FeatureType.TOKEN:
                raise DataError(f"{path} has no column {field}:token.")
        complete = rows.dropna(subset=ids, ignore_index=True)
        if len(complete) < len(rows):
            self.logger.warning(f"{len(rows) - len(complete)} rows of {path} lack an id and are left out.")
        return complete

    def _fill_nan(self) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # about pandas 3, which the package excludes
            super()._fill_nan()

    def interactions(self) -> Interactions:
        """Of a part that `build` gave."""
        rows, rating = self.inter_feat, self.config["RATING_FIELD"]
        users, items = rows[self.uid_field].numpy(), rows[self.iid_field].numpy()
        values = rows[rating].numpy() if rating in rows else np.ones(len(users))
        return Interactions.from_entries(users, items, values, (self.user_num, self.item_num))

    def build(self) -> list[Any]:
        """RecBole's validation rows stay out of the final model, as they do for its own models."""
        parts = super().build()
        if len(parts) != 3:
            raise DataError("The split must have three parts: for training, validation and testing.")
        split = self._split(*(part.interactions() for part in parts))
        for part in parts:
            part.split = split
        return parts

    def _split(self, train: Interactions, valid: Interactions, test: Interactions) -> Split:
        known = Histories(np.arange(self.user_num), Interactions.empty(self.user_num, 1), train)
        owned = train.followed_by(valid).followed_by(test)
        return Split(self.schema, known, HeldOut(known, valid), known, HeldOut(known, test), owned)
