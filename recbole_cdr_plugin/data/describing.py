"""The schema of some domains: their ids, what counts as a like, and the attributes that a model reads."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from recbole_cdr_plugin.core.atomic import is_title
from recbole_cdr_plugin.core.errors import DataError, SettingsError
from recbole_cdr_plugin.core.schema import ABOVE_ZERO, Attribute, DomainSchema, Schema
from recbole_cdr_plugin.core.vocabulary import Vocabulary
from recbole_cdr_plugin.data.attributes import encode_attribute, rows_of_known_ids
from recbole_cdr_plugin.data.content import content_fields, content_of
from recbole_cdr_plugin.data.domains import Domain, Domains
from recbole_cdr_plugin.data.files import AtomicFiles
from recbole_cdr_plugin.settings.run import TaskConfig


@dataclass(frozen=True)
class Describer:
    """`model` is the model's config. The domains in `frames` have no `.item` or `.user` file to read."""

    files: AtomicFiles
    task: TaskConfig
    model: Any
    frames: Collection[str] = ()

    def __call__(self, domains: Domains) -> Schema:
        every, groups = (*domains.sources, domains.target), self.model.attribute_groups()
        if self.task.threshold and not any(domain.has_ratings for domain in every):
            raise DataError("No domain has ratings to hold against the threshold.")
        *sources, target = map(self._domain, every)
        if "content" in groups:
            return self._with_content(Schema(domains.users, target, tuple(sources)))
        bare = Schema(domains.users, target, tuple(sources))
        found: dict[str, list[Attribute]] = {"user": [], "item": [], "source": []}
        for domain in every if "user" in groups else ():
            found["user"] += self._attributes("user", domain.name, domains.users)
        if "item" in groups:
            found["item"] = self._attributes("item", target.name, target.items)
        for source, offset in zip(sources, bare.source_offsets) if "source" in groups else ():
            own = self._attributes("item", source.name, source.items)
            found["source"] += [attribute.placed(offset, bare.n_source_items) for attribute in own]
        self._check_found("user", found["user"])
        self._check_found("item", found["item"] + found["source"])
        return Schema(domains.users, target, tuple(sources), *found.values())

    def _domain(self, domain: Domain) -> DomainSchema:
        if self.task.objective == "rating" and not domain.has_ratings:
            raise DataError(f"{domain.name} has no ratings. For logs use --objective=ranking.")
        least = ABOVE_ZERO if self.task.objective == "ranking" else None
        if self.task.threshold and domain.has_ratings:
            (least,) = self.task.threshold.values()
        schema = DomainSchema(
            domain.name, domain.items, domain.has_ratings, least, titles=self._titles(domain)
        )
        if not domain.events:
            return schema
        weights, least_owned, least_success = domain.events
        return replace(schema, event_weights=weights, least_owned=least_owned, least_success=least_success)

    def _with_content(self, schema: Schema) -> Schema:
        id_field, wanted = self.files.config.ITEM_ID_FIELD, getattr(self.model, "content_fields", None)
        described, found = [], set[str]()
        for domain in (schema.target, *schema.sources):
            if types := content_fields(self._header("item", domain.name), id_field, wanted):
                numbers, table = rows_of_known_ids(self.files, domain.name, "item", domain.items, list(types))
                domain = replace(domain, content=content_of(table, types, numbers, len(domain.items)))
            described.append(domain)
            found.update(types)
        if missing := sorted(set(wanted or ()) - found):
            raise SettingsError(
                f"content_fields names '{missing[0]}', which is no text or vector of any .item file."
            )
        return replace(schema, target=described[0], sources=tuple(described[1:]))

    def _header(self, kind: str, domain: str) -> dict[str, str]:
        path = self.files.path(domain, kind)
        return self.files.header(path) if path.is_file() and domain not in self.frames else {}

    def _titles(self, domain: Domain) -> Vocabulary | None:
        names = [
            name
            for name, kind in self._header("item", domain.name).items()
            if is_title(name) and "token" in kind
        ]
        if not names:
            return None
        numbers, table = rows_of_known_ids(self.files, domain.name, "item", domain.items, names[:1])
        titles = np.full(len(domain.items), "", object)
        titles[numbers] = table[names[0]].to_numpy()
        return Vocabulary(titles[1:])

    def _attributes(self, kind: str, domain: str, ids: Vocabulary) -> list[Attribute]:
        """The fields that the config names; by default all but titles and float sequences."""
        header, wanted = self._header(kind, domain), getattr(self.model, f"{kind}_attributes", None)
        id_field = getattr(self.files.config, f"{kind.upper()}_ID_FIELD")
        usable = [
            name for name, field_type in header.items() if name != id_field and field_type != "float_seq"
        ]
        names = (
            [n for n in usable if not is_title(n)] if wanted is None else [n for n in wanted if n in usable]
        )
        if not names:
            return []
        numbers, table = rows_of_known_ids(self.files, domain, kind, ids, names)
        return [
            encode_attribute(name, header[name], table[name].combine_chunks(), numbers, len(ids))
            for name in names
        ]

    def _check_found(self, kind: str, found: list[Attribute]) -> None:
        key = f"{kind}_attributes"
        wanted = None if key in self.model.unused() else getattr(self.model, key, None)
        if missing := sorted(set(wanted or ()) - {attribute.name for attribute in found}):
            raise SettingsError(f"{key} names '{missing[0]}', which is no usable field of any .{kind} file.")
