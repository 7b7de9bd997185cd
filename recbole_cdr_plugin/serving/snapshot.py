"""All that serving needs of a run, as JSON and named arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from recbole_cdr_plugin.core.histories import Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.core.schema import Attribute, DomainSchema, Schema
from recbole_cdr_plugin.core.vocabulary import LooseVocabulary, Vocabulary

ATTRIBUTE_GROUPS = ("user_attributes", "item_attributes", "source_attributes")
DOMAIN_FACTS = (
    "name",
    "has_ratings",
    "least_relevant",
    "same_items",
    "shares_users",
    "event_weights",
    "least_owned",
    "least_success",
)
Arrays = dict[str, np.ndarray]


@dataclass
class Snapshot:
    """Domain 0 is the target. The group `state` is the estimator's, and `scorer` holds its vectors."""

    description: dict[str, Any]
    arrays: Arrays

    @classmethod
    def of(
        cls, settings: dict[str, Any], schema: Schema, known: Histories, owned: Interactions
    ) -> "Snapshot":
        domains = (schema.target, *schema.sources)
        facts = [{name: getattr(domain, name) for name in DOMAIN_FACTS} for domain in domains]
        snapshot = cls({"settings": settings, "time_unit": "seconds", "domains": facts}, {})
        texts = {"users": schema.users}
        for number, domain in enumerate(domains):
            texts[f"items{number}"] = domain.items
            texts |= {f"titles{number}": domain.titles} if domain.titles else {}
        for name, vocabulary in texts.items():
            snapshot.add_vocabulary(name, vocabulary)
        for name, side in ("source", known.source), ("target", known.target):
            snapshot.add(
                name, {"starts": side.starts, "items": side.items, "values": side.values, "times": side.times}
            )
        snapshot.add("owned", {"starts": owned.starts, "items": owned.items})
        for group in ATTRIBUTE_GROUPS:
            snapshot.description[group] = [[a.name, a.size] for a in getattr(schema, group)]
            snapshot.add(group, {str(number): a.codes for number, a in enumerate(getattr(schema, group))})
        return snapshot

    def add(self, group: str, arrays: dict[str, Any]) -> None:
        self.arrays |= {f"{group}.{name}": array for name, array in arrays.items() if array is not None}

    def add_vocabulary(self, group: str, vocabulary: Vocabulary) -> None:
        self.add(group, dict(zip(("text", "starts"), vocabulary.to_arrays())))

    def group(self, group: str) -> Arrays:
        prefix = f"{group}."
        return {
            name.removeprefix(prefix): array for name, array in self.arrays.items() if name.startswith(prefix)
        }

    @property
    def settings(self) -> dict[str, Any]:
        return self.description["settings"]

    @cached_property
    def schema(self) -> Schema:
        domains = []
        for number, facts in enumerate(self.description["domains"]):
            items, titles = self.group(f"items{number}"), self.group(f"titles{number}")
            texts = {
                "items": Vocabulary.from_arrays(**items),
                "titles": Vocabulary.from_arrays(**titles) if titles else None,
            }
            domains.append(DomainSchema(**facts, **texts))  # type: ignore[arg-type]
        kind = LooseVocabulary if self.settings.get("user_matching") == "loose" else Vocabulary
        attributes = map(self._attributes, ATTRIBUTE_GROUPS)
        return Schema(kind.from_arrays(**self.group("users")), domains[0], tuple(domains[1:]), *attributes)

    def _attributes(self, group: str) -> list[Attribute]:
        described = enumerate(self.description[group])
        return [Attribute(name, self.arrays[f"{group}.{number}"], size) for number, (name, size) in described]

    @cached_property
    def item_tables(self) -> dict[str, Any]:
        """By domain, for finding the items that requests name."""
        from recbole_cdr_plugin.kernels.id_table import IdTable

        return {domain.name: IdTable(domain.items) for domain in (*self.schema.sources, self.schema.target)}

    @cached_property
    def known(self) -> Histories:
        """Every user's training interactions."""
        source = Interactions(**self.group("source"), n_items=self.schema.n_source_items)
        target = Interactions(**self.group("target"), n_items=self.schema.n_items)
        return Histories(np.arange(self.schema.n_users), source, target)

    @cached_property
    def owned(self) -> Interactions:
        starts, items = self.arrays["owned.starts"], self.arrays["owned.items"]
        return Interactions(starts, items, np.broadcast_to(np.float32(1), len(items)), self.schema.n_items)
