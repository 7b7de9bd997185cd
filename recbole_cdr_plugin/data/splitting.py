"""Which splitter the settings ask for, and the held-out files that a user brings."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.histories import HeldOut
from recbole_cdr_plugin.core.schema import Schema
from recbole_cdr_plugin.data.by_row import split_by_row
from recbole_cdr_plugin.data.by_time import split_by_time, why_untimed
from recbole_cdr_plugin.data.by_user import split_by_user
from recbole_cdr_plugin.data.domains import Domains
from recbole_cdr_plugin.data.held_out_files import read_held_out
from recbole_cdr_plugin.data.rows import unseen_rows
from recbole_cdr_plugin.data.split import Split, everyone, hidden, with_same_items
from recbole_cdr_plugin.settings.run import RowSplitConfig, SplitConfig


def chosen_split(domains: Domains, settings: Mapping[str, Any]) -> str:
    """A served list only ever predicts the future, so that is the default wherever times allow it."""
    if not domains.shares_users:
        if settings["split_by"] not in (None, "row"):
            raise DataError(
                "The domains share only items, so nobody is cold. Use split_by row, in order TO for time."
            )
        return "row"
    if settings["split_by"]:
        return settings["split_by"]
    return "time" if settings["objective"] == "ranking" and not why_untimed(domains) else "user"


def make_split(
    domains: Domains,
    describe: Callable[[Domains], Schema],
    settings: Mapping[str, Any],
    held_out: Mapping[str, Any],
) -> Split:
    """`held_out` has the path or DataFrame of `valid_file` and `test_file`, where they are given."""
    config, kind = SplitConfig.of(settings), chosen_split(domains, settings)
    if "valid_file" in held_out:
        split = _whole(domains, describe(domains), config, predicts_future=kind == "time")
    elif kind == "time":
        split = split_by_time(domains, describe, config)
    elif kind == "row":
        held = [config.valid_ratio, config.test_ratio]
        shares = {} if settings["split_by"] else {"split": {"RS": [max(1 - sum(held), 0), *held]}}
        split = split_by_row(
            domains, describe(domains), config, RowSplitConfig.of(shares | settings["eval_args"])
        )
    else:
        split = split_by_user(domains, describe(domains), config)
    for key, source in held_out.items():
        split = _with_file(split, key, source, config.hide_shared_items)
    return replace(split, counts={"split_by": kind} | split.counts)


def _whole(domains: Domains, schema: Schema, config: SplitConfig, predicts_future: bool) -> Split:
    if config.shuffle_histories:
        domains = domains.shuffled(config.split_seed)
    known = everyone(domains, schema)
    schema = with_same_items(schema, domains, known.target, config.same_items)
    counts = {"shared_users": len(known.shared())}
    return Split(
        schema, known, None, known, None, schema.owned(known), counts, predicts_future=predicts_future
    )


def _with_file(split: Split, key: str, source: Any, hides: bool) -> Split:
    """The file's rows reach no fit. Those for validation are left out of lists; the test's change no list."""
    schema = split.schema
    try:
        table = read_held_out(source, schema)
    except DataError as error:  # its cure is a reading option, which `train` does not take
        cause = re.split(r"(?<=\.) (?=[^.]*--)", str(error))[0]
        raise DataError(
            f"{cause} {key} must have the columns user_id and item_id, as `cdr convert` reads them."
        ) from None
    held_out = unseen_rows(
        table, schema, split.final, f"{key} {source}" if isinstance(source, str | Path) else key
    )
    if hides and schema.twins.any():
        histories = held_out.histories
        visible = hidden(histories.source, schema, held_out.interactions)
        is_changed = visible.counts < histories.source.counts
        held_out = replace(held_out, histories=replace(histories, source=visible, new_source=is_changed))
    if key == "valid_file":
        by_number = held_out.by_user_number(schema.n_users, schema.n_items)
        valid = HeldOut(held_out.histories, by_number.take(held_out.histories.users))
        return replace(split, valid=valid, owned=split.owned.followed_by(schema.owned_in_target(by_number)))
    if split.valid and split.final is split.tuning:
        validated = split.valid.by_user_number(schema.n_users, schema.n_items)
        held_out = replace(held_out, excluded=validated.take(held_out.histories.users))
    return replace(split, test=held_out)
