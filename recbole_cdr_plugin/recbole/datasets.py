"""Sources and a target as one RecBole dataset."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from recbole.data.dataset import Dataset
from recbole.data.interaction import Interaction
from recbole.utils import FeatureSource, FeatureType

from recbole_cdr_plugin.core.atomic import held_out_path
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.histories import HeldOut
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.data.by_time import moment
from recbole_cdr_plugin.data.domains import load_domains
from recbole_cdr_plugin.data.files import input_files
from recbole_cdr_plugin.data.split import check_linked
from recbole_cdr_plugin.data.splitting import make_split
from recbole_cdr_plugin.recbole.one_domain import OneDomainDataset, describer_of
from recbole_cdr_plugin.settings.models import find_model
from recbole_cdr_plugin.settings.resolve import is_cross_domain
from recbole_cdr_plugin.settings.run import DomainsConfig


def create_dataset(config: Any) -> Dataset:
    return (CrossDomainDataset if is_cross_domain(config.final_config_dict) else OneDomainDataset)(config)


class ArrayDataset(Dataset):
    """A dataset of ids that are numbered already."""

    def _set_ids(self, users: np.ndarray, items: np.ndarray) -> None:
        self._get_preset()
        self._get_field_from_config()
        self.feat_name_list: list[str] = []
        self.user_feat = self.item_feat = None
        for field, source, tokens in (
            (self.uid_field, FeatureSource.USER_ID, users),
            (self.iid_field, FeatureSource.ITEM_ID, items),
        ):
            self.set_field_property(field, FeatureType.TOKEN, source, 1)
            self.field2id_token[field], self.field2token_id[field] = (
                tokens,
                dict(zip(tokens, range(len(tokens)))),
            )

    def _pairs(self, users: np.ndarray, items: np.ndarray) -> dict[str, torch.Tensor]:
        return {self.uid_field: torch.as_tensor(users).long(), self.iid_field: torch.as_tensor(items).long()}


class CrossDomainDataset(ArrayDataset):
    """To RecBole, the target's interactions. `split` holds the sources' too, and who is held out.

    `build` returns the training, validation and test parts; the last two carry their `held_out`.
    """

    held_out: HeldOut | None = None
    phase = "train"

    def __init__(self, config: Any, frames: Mapping[str, Any] | None = None) -> None:
        settings, describer = config.final_config_dict, describer_of(config, frames or ())
        with_unrated = "item" in describer.model.attribute_groups()
        self.domains = load_domains(
            DomainsConfig.of(settings), describer.files.root, frames or {}, with_unrated
        )
        # To RecBole-CDR, equal ids are always one item.
        is_usual = settings["domain_settings"] and (
            settings["item_link_file_path"] or not self.domains.shares_users
        )
        if settings["same_items"] is None and is_usual:
            settings = settings | {"same_items": True}
        check_linked(self.domains, settings["same_items"])
        entry = find_model(config["model_spec"])
        if not self.domains.shares_users and (entry.kind == "bridge" or not entry.links_items):
            raise DataError(
                f"{config['model']} needs shared users, and the domains share only items. Try CMF."
            )
        given = {key: settings[key] for key in ("valid_file", "test_file") if settings[key]}
        folder = input_files(settings | {"data_path": str(describer.files.root)})[0][-1].parent
        held_out = {key: (frames or {}).get(name, held_out_path(name, folder)) for key, name in given.items()}
        self.split = make_split(self.domains, describer, settings, held_out)
        super().__init__(config)

    def _from_scratch(self) -> None:
        schema = self.split.schema
        self._set_ids(schema.users.tokens, schema.target.items.tokens)
        self.rating_field = self.config["RATING_FIELD"] or "rating"
        self.set_field_property(self.rating_field, FeatureType.FLOAT, FeatureSource.INTERACTION, 1)
        self.inter_feat = self._interaction(self.split.tuning.users, self.split.tuning.target)

    def _interaction(self, users: np.ndarray, interactions: Interactions) -> Interaction:
        pairs = self._pairs(users[interactions.users], interactions.items)
        return Interaction(pairs | {self.rating_field: torch.tensor(interactions.values)})

    def _part(self, held_out: HeldOut | None, phase: str) -> "CrossDomainDataset":
        schema, final = self.split.schema, self.split.final
        held_out = schema.to_predict(held_out or HeldOut(final, Interactions.empty(*final.target.shape)))
        rows = held_out.interactions
        rows = replace(rows, items=np.where(rows.items < schema.n_items, rows.items, 0))
        part = self.copy(self._interaction(held_out.histories.users, rows))
        part.held_out, part.phase = held_out, phase
        return part

    def build(self) -> list["CrossDomainDataset"]:
        return [
            self.copy(self.inter_feat),
            self._part(self.split.valid, "valid"),
            self._part(self.split.test, "test"),
        ]

    @property
    def counts(self) -> dict[str, Any]:
        valid, test = (part and part.interactions for part in (self.split.valid, self.split.test))
        return {
            "sources": [domain.counts for domain in self.domains.sources],
            "target": self.domains.target.counts,
            "sources_with_same_items": [
                source.name for source in self.split.schema.sources if source.same_items
            ],
            "validation_users": int(np.count_nonzero(valid.counts)) if valid else 0,
            "test_users": int(np.count_nonzero(test.counts)) if test else 0,
            "test_rows": len(test or ()),
            "source_rows_hidden_for_test": 0,
            "source_rows_hidden_for_validation": 0,
            **self.split.counts,
        }

    def __str__(self) -> str:
        counts, lines = self.counts, []
        for role, domain in [
            *(("source", source) for source in counts["sources"]),
            ("target", counts["target"]),
        ]:
            repeats = " ({repeats_dropped:,} repeats dropped)" if domain["repeats_dropped"] else ""
            lines.append(
                f"{role} "
                + ("{name}: {users:,} users, {items:,} items, {rows:,} rows" + repeats).format(**domain)
            )
        held_out = "{test_users:,} for testing and {validation_users:,} for validation"
        lines.append(("{shared_users:,} shared users, " + held_out).format(**counts))
        cut = f", at {moment(counts['test_from'])}" if "test_from" in counts else ""
        how = "the given files" if self.config["test_file"] else f"{counts['split_by']}{cut}"
        lines.append(f"The split is by {how}.")
        for name in counts["sources_with_same_items"]:
            lines.append(f"Equal item ids in {name} and the target are one product.")
        if hidden := counts["source_rows_hidden_for_test"] + counts["source_rows_hidden_for_validation"]:
            lines.append(
                f"{hidden:,} source rows are hidden, because their users are asked about the same product."
            )
        return "\n".join(lines)
