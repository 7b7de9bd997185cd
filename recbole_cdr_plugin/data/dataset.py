"""A source and a target domain as one RecBole dataset."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from recbole.data.dataset import Dataset
from recbole.data.interaction import Interaction
from recbole.utils import FeatureSource, FeatureType

from recbole_cdr_plugin.core.atomic import ITEM, USER, atomic_path
from recbole_cdr_plugin.core.attributes import Attribute, placed, read_attributes
from recbole_cdr_plugin.core.checks import check_two_domains
from recbole_cdr_plugin.core.defaults import as_list
from recbole_cdr_plugin.core.errors import DataError, SettingsError
from recbole_cdr_plugin.core.layout import Layout
from recbole_cdr_plugin.core.rows import Question, Rows, least_relevant
from recbole_cdr_plugin.core.vocabulary import Vocabulary
from recbole_cdr_plugin.data.domains import domains_of
from recbole_cdr_plugin.data.split import split_users
from recbole_cdr_plugin.tables.atomic import read_header


def create_dataset(config: Any) -> Dataset:
    """Two domains if the settings name them, or else RecBole's own dataset."""
    if config["source_domain"] or config["target_domain"]:
        return CrossDomainDataset(config)
    if config["threshold"]:
        raise SettingsError(
            "On one domain RecBole counts every row as relevant. Use val_interval, not threshold."
        )
    dataset = Dataset(config)
    if config["objective"] == "rating" and config["RATING_FIELD"] not in dataset.inter_feat:
        raise DataError(
            f"{config['dataset']} has no ratings loaded. Add them to load_col, or use objective ranking."
        )
    return dataset


class CrossDomainDataset(Dataset):
    """To RecBole, the target domain's rows. `split` holds the source's too, and who is held out.

    `build` returns the training, validation and test users' rows; the last two carry their `question`.
    """

    question: Question | None = None

    def _from_scratch(self) -> None:
        self._get_preset()
        self._get_field_from_config()
        settings = self.config.final_config_dict
        check_two_domains(settings)
        self.root = Path(self.dataset_path).parent  # RecBole appends the dataset's name to data_path
        domains = domains_of(settings, self.root)
        for domain in (*domains.sources, domains.target) if settings["objective"] == "rating" else ():
            if not domain.has_ratings:
                raise DataError(f"{domain.name} has no ratings. For logs use --objective=ranking.")
        if settings["threshold"] and not domains.target.has_ratings:
            raise DataError(f"{domains.target.name} has no ratings to hold against the threshold.")
        self.split = split_users(domains, settings)
        self.rating_field = settings["RATING_FIELD"]
        self.feat_name_list: list[str] = []
        self.user_feat = self.item_feat = None
        self.set_field_property(self.rating_field, FeatureType.FLOAT, FeatureSource.INTERACTION, 1)
        self._set_tokens(self.uid_field, FeatureSource.USER_ID, domains.users)
        self._set_tokens(self.iid_field, FeatureSource.ITEM_ID, domains.target.items)
        self.inter_feat = self._interaction(domains.target.rows)

    def _set_tokens(self, field: str, source: FeatureSource, vocabulary: Vocabulary) -> None:
        self.set_field_property(field, FeatureType.TOKEN, source, 1)
        self.field2id_token[field], self.field2token_id[field] = vocabulary.tokens, vocabulary.numbers

    def _interaction(self, rows: Rows, users: np.ndarray | None = None) -> Interaction:
        owners = rows.owners if users is None else users[rows.owners]
        ids = {self.uid_field: owners, self.iid_field: rows.columns}
        return Interaction(
            {name: torch.as_tensor(numbers).long() for name, numbers in ids.items()}
            | {self.rating_field: torch.tensor(rows.values)}
        )

    def _training_rows(self) -> Rows:
        return self.split.training.tuning.target

    def _held_out(self, question: Question) -> "CrossDomainDataset":
        """Under a threshold only the rows that reach it are asked, of the users who have any."""
        asked = question.asked
        if self.config["objective"] == "ranking":
            asked = asked.reaching(least_relevant(self.config["threshold"]))
        users = np.flatnonzero(asked.counts)
        question = Question(question.known.take(users), asked.take(users))
        part = self.copy(self._interaction(question.asked, question.known.users))
        part.question = question
        return part

    def build(self) -> list["CrossDomainDataset"]:
        test = self.split.test
        valid = self.split.training.valid or replace(test, asked=Rows.empty(*test.asked.shape))
        return [
            self.copy(self._interaction(self._training_rows())),
            self._held_out(valid),
            self._held_out(test),
        ]

    @cached_property
    def layout(self) -> Layout:
        domains, catalogue = self.split.domains, self.split.catalogue
        sources = tuple((len(shelf.items), shelf.has_ratings) for shelf in catalogue.shelves)
        layout = Layout(
            self.user_num, self.item_num, len(catalogue), user_field=self.uid_field, sources=sources
        )
        is_fm = self.config["base_model"] == "FM"
        if is_fm or self.config["history_encoder"] == "DIFSR":
            parts = [self._attributes("item", shelf.name, shelf.items) for shelf in catalogue.shelves]
            merged = [
                a for own, first in zip(parts, catalogue.firsts) for a in placed(own, first, len(catalogue))
            ]
            layout = replace(layout, source_attributes=merged)
        if is_fm:
            every = (*domains.sources, domains.target)
            users = [a for domain in every for a in self._attributes("user", domain.name, domains.users)]
            items = self._attributes("item", domains.target.name, domains.target.items)
            layout = replace(layout, user_attributes=users, item_attributes=items)
        for kind, read in (
            ("item", layout.item_attributes + layout.source_attributes),
            ("user", layout.user_attributes),
        ):
            for name in set(as_list(self.config[f"{kind}_attributes"])) - {a.name for a in read}:
                raise SettingsError(
                    f"{kind}_attributes names '{name}', which this model finds in no .{kind} file."
                )
        return layout

    def _attributes(self, kind: str, domain: str, vocabulary: Vocabulary) -> list[Attribute]:
        path, wanted = atomic_path(self.root, domain, kind), self.config[f"{kind}_attributes"]
        if not path.exists():
            return []
        fields = None if wanted is None else [name for name in as_list(wanted) if name in read_header(path)]
        return read_attributes(path, ITEM if kind == "item" else USER, vocabulary, fields)

    def __str__(self) -> str:
        counts = self.split.counts
        lines = [
            f"{role} {d['name']}: {d['users']:,} users, {d['items']:,} items, {d['rows']:,} rows"
            + (f" ({d['repeats_dropped']:,} repeats dropped)" if d["repeats_dropped"] else "")
            for role, d in [
                *(("source", source) for source in counts["sources"]),
                ("target", counts["target"]),
            ]
        ]
        held_out = f"{counts['test_users']:,} for testing and {counts['validation_users']:,} for validation"
        lines.append(f"{counts['shared_users']:,} shared users, {held_out}")
        if hidden := self.split.hidden_for_test + self.split.hidden_for_validation:
            lines.append(
                f"{hidden:,} source rows hidden, because the user's held-out rows have the same item id "
                f"({self.split.hidden_for_test:,} of test users)"
            )
        return "\n".join(lines)
