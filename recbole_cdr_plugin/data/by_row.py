"""RecBole's split of the target's rows, in which users stay warm."""

from dataclasses import replace

import numpy as np

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.histories import HeldOut
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.core.schema import Schema
from recbole_cdr_plugin.data.domains import Domains
from recbole_cdr_plugin.data.split import Split, everyone, hidden, with_same_items
from recbole_cdr_plugin.settings.run import RowSplitConfig, SplitConfig

TRAIN, VALID, TEST = range(3)


def split_by_row(domains: Domains, schema: Schema, config: SplitConfig, rule: RowSplitConfig) -> Split:
    """As in RecBole, validation rows stay out of the model, and out of the test's lists."""
    random = np.random.RandomState(config.split_seed)
    known = everyone(domains.shuffled(config.split_seed) if config.shuffle_histories else domains, schema)
    target = known.target
    parts = _parts(target, rule, random)
    train, valid, test = (target.where(parts == part) for part in (TRAIN, VALID, TEST))
    schema = with_same_items(schema, domains, train, config.same_items)
    source = (
        hidden(known.source, schema, target.where(parts != TRAIN))
        if config.hide_shared_items
        else known.source
    )
    final = replace(known, source=source, target=train)
    counts = {
        "shared_users": len(known.shared()),
        "source_rows_hidden_for_test": len(known.source) - len(source),
    }
    if not len(test):  # nothing is compared, and a served model should know every row
        return Split(schema, final, HeldOut(final, valid), known, None, schema.owned(known), counts)
    held_out = HeldOut(final, valid), HeldOut(final, test, excluded=valid)
    return Split(schema, final, held_out[0], final, held_out[1], schema.owned(known), counts)


def _parts(target: Interactions, rule: RowSplitConfig, random: np.random.RandomState) -> np.ndarray:
    """Which part each interaction is in. Chance orders what the times do not, so file order never does."""
    chance = np.empty(len(target), int)
    chance[np.argsort(target.pairs)] = random.permutation(len(target))
    if rule.order == "TO" and target.times is None:
        raise DataError("eval_args has the order TO, and the target has no times.")
    times = target.times if rule.order == "TO" and target.times is not None else np.zeros(len(target))
    groups = target.users if rule.group_by == "user" else np.zeros(len(target), int)
    order = np.lexsort((chance, times, groups))
    sizes = np.bincount(groups)
    n_valid, n_test = (n[groups] for n in _held_out_sizes(sizes, rule))
    from_end = sizes.cumsum()[groups] - np.arange(len(target))  # 1 for a group's last
    parts = np.empty(len(target), int)
    parts[order] = np.select([from_end <= n_test, from_end <= n_test + n_valid], [TEST, VALID], TRAIN)
    return parts


def _held_out_sizes(sizes: np.ndarray, rule: RowSplitConfig) -> tuple[np.ndarray, np.ndarray]:
    """RecBole's counts: a part with a share gets a row while training keeps one, the test first."""
    if mode := rule.split.get("LS"):
        n_test = (sizes > 1) * (mode != "valid_only")
        return (sizes - n_test > 1) * (mode != "test_only"), n_test * 1
    _, valid_share, test_share = np.array(rule.split["RS"]) / np.sum(rule.split["RS"])
    n_valid, n_test = ((share * sizes).astype(int) for share in (valid_share, test_share))
    n_test += (test_share > 0) & (n_test == 0) & (sizes - n_valid > 1)
    n_valid += (valid_share > 0) & (n_valid == 0) & (sizes - n_test > 1)
    return n_valid, n_test
