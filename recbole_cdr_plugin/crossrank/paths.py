"""All paths together: every feature of a user and an item, and a cheap guess at which items matter."""

from dataclasses import dataclass, replace

import numpy as np

from recbole_cdr_plugin.core.histories import Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.crossrank.budget import Budget
from recbole_cdr_plugin.crossrank.content import ContentPath, fit_content_path
from recbole_cdr_plugin.crossrank.embeddings import (
    BRIDGED,
    PRODUCTS,
    Embeddings,
    UserVectors,
    fit_embeddings,
    lengths_of,
)
from recbole_cdr_plugin.crossrank.neighbours import Neighbours, fit_neighbours
from recbole_cdr_plugin.crossrank.rows import JointRows, Layout
from recbole_cdr_plugin.crossrank.trends import HISTORY_FEATURES, ITEM_FEATURES, Trends, fit_trends
from recbole_cdr_plugin.crossrank.walks import Walk
from recbole_cdr_plugin.kernels.selection import sharpen
from recbole_cdr_plugin.kernels.walks import WALKS

HISTORY_LIMIT = 500  # a user's latest rows in each domain that the paths read
BRIDGE_USERS = 10_000  # enough for a matrix of the factors' width
FACTOR_SHARE = 0.25  # of the proposal
OWN_ITEM_SHARE = 0.01  # for each item of the history, since one that was only viewed can be listed

NEW_ITEM_FEATURES = ("new_wide", "new_bridged", "new_likeness", "new_popularity")
PAIR_FEATURES = (*WALKS, *PRODUCTS, "likeness", *NEW_ITEM_FEATURES)
FEATURES = (*PAIR_FEATURES, *ITEM_FEATURES, "embedding_length")
USER_FEATURES = (*HISTORY_FEATURES, "embedding_length")
FEATURES_OF_PATHS = {
    "trend": [name for name in ITEM_FEATURES if name != "is_new"],
    "neighbours": list(WALKS),
    "bridge": [*BRIDGED, "new_bridged"],
    "factors": [*(name for name in PRODUCTS if name not in BRIDGED), "embedding_length"],
}
_IS_NEW = ITEM_FEATURES.index("is_new")
_OF_NEW_ITEMS = [PRODUCTS.index("wide"), PRODUCTS.index("wide_bridged")]


@dataclass(frozen=True)
class Query:
    """A batch of histories, as the paths read them."""

    rows: JointRows
    walk: Walk
    vectors: UserVectors
    features: np.ndarray  # users by USER_FEATURES


@dataclass(frozen=True)
class Paths:
    """Everything that is fitted on interactions, before any path is weighed."""

    layout: Layout
    trends: Trends
    neighbours: Neighbours
    embeddings: Embeddings
    content: ContentPath
    embedding_lengths: np.ndarray  # of the target's items
    expected_popularity: np.ndarray  # from content, for items without rows
    reads_target: bool  # whether a user's own target rows are a part of their history

    @property
    def n_items(self) -> int:
        return len(self.trends.features)

    @property
    def is_known(self) -> np.ndarray:
        """Which target items have rows or content."""
        has_rows = self.trends.features[:, _IS_NEW] == 0
        return has_rows | self.is_described

    @property
    def is_described(self) -> np.ndarray:
        """Which target items have content."""
        return self.content.target_terms.counts > 0

    def rows_of(self, histories: Histories, users: np.ndarray) -> JointRows:
        """What the paths read of the histories at the positions `users`."""
        source, target = (side.take(users, HISTORY_LIMIT) for side in (histories.source, histories.target))
        rows = self.layout.join(Histories(users, source, target))
        return rows if self.reads_target else rows.of_users(np.arange(len(users)), in_target=False)

    def read(self, histories: Histories, users: np.ndarray) -> Query:
        """Prepare those histories for scoring."""
        rows = self.rows_of(histories, users)
        vectors = self.embeddings.embed(rows)
        features = np.column_stack([self.trends.describe(rows), lengths_of(vectors.wide)])
        return Query(rows, Walk.start(self.neighbours, rows), vectors, features)

    def features(self, query: Query, items: np.ndarray) -> np.ndarray:
        """Users by FEATURES by items, for each user's own row of `items`."""
        of_items = self.trends.features[items].transpose(0, 2, 1)
        products = self.embeddings.scores(query.vectors, items)
        likeness = self.content.likeness(query.rows, items)[:, None]
        of_content = [products[:, _OF_NEW_ITEMS], likeness, self.expected_popularity[items][:, None]]
        of_new_items = np.concatenate(of_content, axis=1) * of_items[:, _IS_NEW, None]
        walks = query.walk.scores(items, self.n_items)
        parts = walks, products, likeness, of_new_items, of_items, self.embedding_lengths[items][:, None]
        return np.concatenate(parts, axis=1)

    def proposal(self, query: Query) -> np.ndarray:
        """Users by all items: a positive weight that is large wherever some path is."""
        rows = query.rows
        in_target = rows.columns < rows.n_targets
        own = rows.users[in_target], rows.columns[in_target]
        proposal = query.vectors.wide @ self.embeddings.wide_items.T
        proposal[own] = 0
        sharpen(proposal, FACTOR_SHARE, self.trends.proposal)
        proposal[own] += OWN_ITEM_SHARE
        query.walk.propose(proposal)
        return proposal

    def with_items(self, terms: Interactions) -> "Paths":
        """These paths with more target items, which have content and no rows."""
        count = len(terms.counts)

        def extended(array: np.ndarray) -> np.ndarray:
            return np.concatenate([array, np.zeros((count, *array.shape[1:]), array.dtype)])

        wide, narrow = extended(self.embeddings.wide_items), extended(self.embeddings.narrow_items)
        paths = replace(
            self,
            trends=self.trends.with_items(count),
            embeddings=replace(self.embeddings, wide_items=wide, narrow_items=narrow),
            content=self.content.with_items(terms),
            embedding_lengths=extended(self.embedding_lengths),
            expected_popularity=extended(self.expected_popularity),
        )
        paths._impute(self.n_items + np.flatnonzero(terms.counts))
        return paths

    def _impute(self, items: np.ndarray) -> None:
        """Give items without rows the vectors and the popularity that their content predicts."""
        predicted = self.content.predict(self.content.target_terms.take(items))
        width = self.embeddings.wide_items.shape[1]
        self.embeddings.wide_items[items] = predicted[:, :width]
        self.embeddings.narrow_items[items] = predicted[:, width:-1]
        self.expected_popularity[items] = predicted[:, -1]
        self.embedding_lengths[items] = lengths_of(predicted[:, :width])


def fit_paths(
    train: Histories,
    layout: Layout,
    terms: Interactions,
    budget: Budget,
    reads_target: bool,
    rng: np.random.Generator,
) -> Paths:
    """Fit every path on `train`. `terms` has a row for each of the layout's columns."""
    shard = layout.shard(train)
    shared = rng.permutation(np.flatnonzero(train.source.counts * train.target.counts))[:BRIDGE_USERS]
    embeddings = fit_embeddings(shard, layout.join(train.take(shared)), budget, rng)
    counts = shard.by_column.blocks.counts[: layout.n_targets]
    popularity = np.sqrt(counts, dtype=np.float32)
    outputs = np.column_stack([embeddings.wide_items, embeddings.narrow_items, popularity])
    paths = Paths(
        layout,
        fit_trends(shard),
        fit_neighbours(shard, budget.n_neighbours, budget.window),
        embeddings,
        fit_content_path(terms, outputs, counts),
        lengths_of(embeddings.wide_items),
        np.zeros(layout.n_targets, np.float32),
        reads_target,
    )
    paths._impute(np.flatnonzero((counts == 0) & paths.is_described))
    return paths
