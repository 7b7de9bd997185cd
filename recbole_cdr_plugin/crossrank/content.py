"""Scores from content: likeness to the history, and the embeddings that an item without rows would have."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from recbole_cdr_plugin.core.interactions import Interactions, starts_of
from recbole_cdr_plugin.crossrank.rows import JointRows
from recbole_cdr_plugin.kernels.products import sparse_product, term_cosines

REGULARIZATION = 3.0  # of the ridge, against rows of length one
RIDGE_STEPS = 10
RIDGE_ITEMS = 30_000  # the ridge learns from the items with most rows


@dataclass(frozen=True)
class ContentPath:
    """The items' terms, and a ridge regression from terms to what rows say of an item."""

    column_terms: Interactions  # a row for each item, and a column for each term
    target_terms: Interactions  # also of items that were added after training
    coefficients: np.ndarray  # terms by outputs
    intercepts: np.ndarray

    def predict(self, terms: Interactions) -> np.ndarray:
        """Items by outputs."""
        return sparse_product(terms.starts, terms.items, terms.values, self.coefficients) + self.intercepts

    def with_items(self, terms: Interactions) -> "ContentPath":
        both = self.target_terms, terms
        starts = starts_of(np.concatenate([part.counts for part in both]))
        entries = (
            np.concatenate([part.items for part in both]),
            np.concatenate([part.values for part in both]),
        )
        return replace(self, target_terms=Interactions(starts, *entries, terms.n_items))

    def likeness(self, rows: JointRows, items: np.ndarray) -> np.ndarray:
        """The cosine between the terms of each user's history and those of each of their `items`."""
        columns, targets = ((t.starts, t.items, t.values) for t in (self.column_terms, self.target_terms))
        return term_cosines(
            rows.starts, rows.columns, rows.strengths, columns, targets, len(self.coefficients), items
        )


def fit_content_path(terms: Interactions, outputs: np.ndarray, counts: np.ndarray) -> ContentPath:
    """Regress `outputs` on the terms of the target's items, among those that have rows."""
    from scipy.sparse import csr_matrix

    targets = terms.take(np.arange(len(counts)))
    known = np.flatnonzero((counts > 0) & (targets.counts > 0))
    known = known[np.argsort(-counts[known], kind="stable")[:RIDGE_ITEMS]]
    design = csr_matrix((targets.values, targets.items, targets.starts), targets.shape)[known]
    intercepts = outputs[known].sum(axis=0) / max(len(known), 1)
    return ContentPath(terms, targets, _ridge(design, outputs[known] - intercepts), intercepts)


def _ridge(design: Any, outputs: np.ndarray) -> np.ndarray:
    """Conjugate gradients for all outputs at once."""
    tiny = np.finfo(np.float32).tiny
    residual = design.T @ outputs
    solution = np.zeros_like(residual)
    direction = residual.copy()
    size = np.einsum("ij,ij->j", residual, residual)
    for _ in range(RIDGE_STEPS):
        product = design.T @ (design @ direction) + REGULARIZATION * direction
        step = size / (np.einsum("ij,ij->j", direction, product) + tiny)
        solution += step * direction
        residual -= step * product
        last_size, size = size, np.einsum("ij,ij->j", residual, residual)
        direction = residual + size / (last_size + tiny) * direction
    return solution
