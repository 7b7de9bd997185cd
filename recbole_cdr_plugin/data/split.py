"""Whole users held out, and everything that each part of a run may see as a result."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from recbole_cdr_plugin.core.atomic import USER
from recbole_cdr_plugin.core.catalogue import Catalogue, Shelf, owned_items
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.rows import Cohort, Question, Rows
from recbole_cdr_plugin.data.domains import Domain, Domains
from recbole_cdr_plugin.data.linking import are_same_items
from recbole_cdr_plugin.tables.reader import read_ids

FEWEST_TO_TRAIN, FEWEST_TO_VALIDATE = 2, 5


@dataclass(frozen=True)
class Training:
    """All that training may see. Every choice is made by fitting `tuning` and scoring `valid`."""

    final: Cohort
    tuning: Cohort
    valid: Question | None


@dataclass(frozen=True)
class Split:
    domains: Domains
    catalogue: Catalogue
    training: Training
    test: Question
    n_shared: int
    hidden_for_test: int
    hidden_for_validation: int

    def owned(self, cohort: Cohort) -> Rows:
        """The target items that may not be listed for these users."""
        return owned_items(cohort.source, cohort.target, self.catalogue.twins_in(self.domains.target.items))

    @cached_property
    def counts(self) -> dict[str, Any]:
        def sizes(domain: Domain) -> dict[str, Any]:
            users, items = np.count_nonzero(domain.rows.counts), np.count_nonzero(domain.rows.column_counts)
            sized = {"users": int(users), "items": int(items), "rows": len(domain.rows)}
            return {"name": domain.name, **sized, "repeats_dropped": domain.repeats_dropped}

        valid = self.training.valid
        return {
            "sources": [sizes(domain) for domain in self.domains.sources],
            "target": sizes(self.domains.target),
            "shared_users": self.n_shared,
            "sources_with_same_items": [shelf.name for shelf in self.catalogue.shelves if shelf.same_items],
            "validation_users": len(valid.known) if valid else 0,
            "test_users": len(self.test.known),
            "test_rows": len(self.test.asked),
            "source_rows_hidden_for_test": self.hidden_for_test,
            "source_rows_hidden_for_validation": self.hidden_for_validation,
        }


def split_users(domains: Domains, settings: Mapping[str, Any]) -> Split:
    target = domains.target.rows
    in_source = np.any([domain.rows.counts > 0 for domain in domains.sources], axis=0)
    shared = np.flatnonzero(in_source & (target.counts > 0))
    if not len(shared):
        raise _no_shared_users(domains, in_source)
    # Users are numbered in the order of their ids, and RandomState's stream never changes.
    random = np.random.RandomState(settings["split_seed"])
    test, valid = _held_out(domains, random.permutation(shared), settings)

    training_rows = target.without(test)
    shelves = [_shelf(d, domains.target, training_rows, settings["same_items"]) for d in domains.sources]
    catalogue = Catalogue(tuple(shelves))

    def source_without(held_out: np.ndarray, sources: list[Rows]) -> list[Rows]:
        if not settings["hide_shared_items"]:
            return sources
        return [_hide(rows, shelf, domains.target, held_out) for rows, shelf in zip(sources, shelves)]

    for_test = source_without(test, [domain.rows for domain in domains.sources])
    for_valid = source_without(valid, for_test)
    source = _joined(catalogue, for_test)
    valid_source = source if for_valid == for_test else _joined(catalogue, for_valid)
    if settings["shuffle_histories"]:
        donors = np.arange(len(domains.users))
        for group in (test, valid, np.setdiff1d(shared, np.r_[test, valid])):
            donors[group] = random.permutation(group)
        source, valid_source = source.take(donors), valid_source.take(donors)

    def question(users: np.ndarray, rows: Rows) -> Question:
        return Question(
            Cohort(users, rows.take(users), Rows.empty(len(users), target.n_columns)), target.take(users)
        )

    final = Cohort(np.arange(len(domains.users)), source, training_rows)
    tuning = Cohort(final.users, valid_source, final.target.without(valid)) if len(valid) else final
    training = Training(final, tuning, question(valid, valid_source) if len(valid) else None)
    hidden = sum(len(d.rows) for d in domains.sources) - len(source), len(source) - len(valid_source)
    return Split(domains, catalogue, training, question(test, source), len(shared), *hidden)


def _held_out(
    domains: Domains, shuffled: np.ndarray, settings: Mapping[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    if settings["test_users"] is None:
        test = shuffled[: round(settings["test_ratio"] * len(shuffled))]
    else:
        test = _listed_users(domains, shuffled, settings["test_users"])
    rest = shuffled[~np.isin(shuffled, test)]
    if len(rest) < FEWEST_TO_TRAIN or (settings["test_ratio"] and not len(test)):
        raise DataError(
            f"Too few shared users to split: of {len(shuffled)}, {len(test)} would be tested and {len(rest)} "
            "left to train on. Change test_ratio (0 trains on everyone), or bring more users."
        )
    n_valid = min(round(settings["valid_ratio"] * len(rest)), len(rest) - FEWEST_TO_TRAIN)
    return np.sort(test), np.sort(rest[len(rest) - n_valid :] if n_valid >= FEWEST_TO_VALIDATE else rest[:0])


def _listed_users(domains: Domains, shared: np.ndarray, listed: Any) -> np.ndarray:
    try:
        ids = read_ids(listed, USER)
    except DataError as error:  # its cure is a reading option, which `train` does not take
        cause = re.split(r"(?<=\.) (?=[^.]*--)", str(error))[0]
        raise DataError(f"{cause} test_users must be UTF-8 text with a user_id column.") from None
    users = domains.users.encode(ids)
    outside = np.flatnonzero(~np.isin(users, shared))
    if len(outside) or not len(users):
        example = f", such as '{ids[outside[0]]}'" if len(outside) else ""
        raise DataError(
            f"test_users lists {len(ids)} users, and {len(outside)} are not in both domains{example}."
        )
    return np.unique(users)


def _hide(rows: Rows, source: Shelf, target: Domain, held_out: np.ndarray) -> Rows:
    """Drop the source rows whose user and item id also stand among the held-out target rows."""
    if not source.same_items:
        return rows
    asked = target.rows.take(held_out)
    in_source = np.r_[0, source.items.encode(target.items.ids)][asked.columns]
    answers = (held_out[asked.owners] * rows.n_columns + in_source)[in_source > 0]
    is_answer = np.isin(rows.pairs, answers) if len(answers) else np.zeros(0, bool)
    return rows.where(~is_answer) if is_answer.any() else rows


def _shelf(source: Domain, target: Domain, training: Rows, same_items: bool | None) -> Shelf:
    if same_items is None:
        same_items = are_same_items(source.rows, source.items, training, target.items)
    return Shelf(source.name, source.items, source.has_ratings, same_items)


def _joined(catalogue: Catalogue, sources: list[Rows]) -> Rows:
    if len(sources) == 1:
        return sources[0]
    return catalogue.history(
        sources[0].shape[0], [(rows.owners, rows.columns, rows.values, rows.times) for rows in sources]
    )


def _no_shared_users(domains: Domains, in_source: np.ndarray) -> DataError:
    source, target = (domains.users.tokens[mask] for mask in (in_source, domains.target.rows.counts > 0))
    start = f"{', '.join(d.name for d in domains.sources)} and {domains.target.name} share no users"
    return DataError(
        f"{start}: their ids look like '{source[0]}' and '{target[0]}'. A user needs one id in both."
    )
