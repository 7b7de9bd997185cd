"""Which ids of two domains are one user, and whether equal item ids are one product."""

from math import erfc

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.core.vocabulary import Vocabulary, normalized

# Short ids that differ only in case meet by chance, so a few such pairs prove nothing.
MOST_NEAR_MATCHES = 0.01
SIGNIFICANCE = 0.001
LEAST_SHARED_ROWS = 0.1  # of the target's, on ids that the source has too
RUNNING_NUMBER = r"^\d{1,7}$"
DIFFERENCES = {
    "letter case": pc.utf8_lower,
    "spaces around them": pc.utf8_trim_whitespace,
    'a trailing ".0"': lambda ids: pc.replace_substring_regex(ids, r"\.0+$", ""),
    "leading zeros": lambda ids: pc.replace_substring_regex(ids, r"^(\D*)0+(\d)", r"\1\2"),
}


def check_spellings(source: pa.Array, target: pa.Array) -> None:
    """Refuse two domains' distinct user ids if many would match but for their spelling."""
    is_shared = pc.is_in(target, source)
    target_only = target.filter(pc.invert(is_shared))
    source_only = source.filter(pc.invert(pc.is_in(source, target)))
    partners = pc.index_in(normalized(target_only), normalized(source_only))
    n_near = len(partners) - partners.null_count
    if n_near <= MOST_NEAR_MATCHES * is_shared.true_count:
        return
    pair = pa.array([source_only.take(partners.drop_null())[0], target_only.filter(partners.is_valid())[0]])
    differences = [name for name, respell in DIFFERENCES.items() if len(respell(pair).unique()) == 1]
    raise DataError(
        f"{n_near:,} user ids of the two domains differ only in "
        f"{(differences or ['zeros, case, spaces or a trailing .0'])[0]}, "
        f"such as '{pair[0]}' and '{pair[1]}'. "
        "Give --user_matching=loose if such ids are one user, or --user_matching=exact if they are two."
    )


def are_same_items(
    source: Interactions, source_items: Vocabulary, target: Interactions, target_items: Vocabulary
) -> bool:
    """Whether users' rows treat an id of both domains as one product.

    Users take one product in both domains far more often than two unrelated ones, or hardly ever.
    So each id's overlap is held against its overlap with the neighbouring id. That control is fair
    even where both domains number their items by popularity or by first appearance.
    """
    items, twins, neighbours = _aligned(source_items, target, target_items)
    if not twins.any():
        return False
    by_source, by_target = source.transposed.pattern(), target.transposed.pattern()
    own, control = (
        by_source[twins].multiply(by_target[partners]).getnnz(axis=1) for partners in (items, neighbours)
    )
    return _is_significant(np.sign(own - control))


def is_one_catalogue(
    source: Interactions, source_items: Vocabulary, target: Interactions, target_items: Vocabulary
) -> bool:
    """The same question for domains without shared users. Running numbers meet by chance, so for them an
    id's popularity in the source must fit its own in the target better than its neighbour's."""
    items, twins, neighbours = _aligned(source_items, target, target_items)
    if target.item_counts[items[twins > 0]].sum() < LEAST_SHARED_ROWS * len(target):
        return False
    if not pc.all(pc.match_substring_regex(target_items.ids, RUNNING_NUMBER)).as_py():
        return True
    there = np.log(source.item_counts[twins] / len(source), where=twins > 0, out=np.zeros(len(twins)))
    own, control = (
        abs(there - np.log(target.item_counts[part] / len(target))) for part in (items, neighbours)
    )
    signs = np.sign(control - own)[twins > 0]
    return signs.sum() > 0 and _is_significant(signs)


def _aligned(
    source_items: Vocabulary, target: Interactions, target_items: Vocabulary
) -> tuple[np.ndarray, ...]:
    """The target's items that have rows; each one's number in the source, or 0; and its neighbour by id."""
    items = np.flatnonzero(target.item_counts)
    ids = target_items.ids.take(items - 1)
    order = np.argsort(pc.utf8_length(ids).to_numpy(), kind="stable")  # so that 10 follows 9
    neighbours = np.minimum(np.arange(len(items)) ^ 1, len(items) - 1)
    return items[order], source_items.encode(ids)[order], items[order][neighbours]


def _is_significant(signs: np.ndarray) -> bool:
    standard_errors = abs(signs.sum()) / max(int(np.count_nonzero(signs)), 1) ** 0.5
    return erfc(standard_errors / 2**0.5) < SIGNIFICANCE
