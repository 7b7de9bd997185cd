"""Inner products of users with their own lists of items, dense and sparse."""

import numpy as np

from recbole_cdr_plugin.kernels.compiled import kernel
from recbole_cdr_plugin.kernels.conjugate_gradients import dot

TINY = np.float32(1e-9)


@kernel
def embedding_products(
    users: np.ndarray, bridged: np.ndarray, embeddings: np.ndarray, items: np.ndarray
) -> np.ndarray:
    """For each user and each of their `items`: the product, the cosine, and the bridged vector's product."""
    scores = np.zeros((len(items), 3, items.shape[1]), np.float32)
    for user in range(len(items)):
        length = np.sqrt(dot(users[user], users[user])) + TINY
        for position, item in enumerate(items[user]):
            embedding = embeddings[item]
            product = dot(users[user], embedding)
            scores[user, 0, position] = product
            scores[user, 1, position] = product / length / (np.sqrt(dot(embedding, embedding)) + TINY)
            scores[user, 2, position] = dot(bridged[user], embedding)
    return scores


@kernel
def sparse_product(
    starts: np.ndarray, terms: np.ndarray, weights: np.ndarray, dense: np.ndarray
) -> np.ndarray:
    product = np.zeros((len(starts) - 1, dense.shape[1]), np.float32)
    for item in range(len(product)):
        for entry in range(starts[item], starts[item + 1]):
            for k in range(dense.shape[1]):
                product[item, k] += weights[entry] * dense[terms[entry], k]
    return product


@kernel
def term_cosines(
    starts: np.ndarray,
    columns: np.ndarray,
    strengths: np.ndarray,
    column_terms: tuple,
    target_terms: tuple,
    n_terms: int,
    items: np.ndarray,
) -> np.ndarray:
    cosines = np.zeros(items.shape, np.float32)
    for user in range(len(items)):
        profile = np.zeros(n_terms, np.float32)
        term_starts, terms, weights = column_terms
        for row in range(starts[user], starts[user + 1]):
            for entry in range(term_starts[columns[row]], term_starts[columns[row] + 1]):
                profile[terms[entry]] += strengths[row] * weights[entry]
        length = np.sqrt((profile * profile).sum())
        if length == 0:
            continue
        term_starts, terms, weights = target_terms
        for position, item in enumerate(items[user]):
            for entry in range(term_starts[item], term_starts[item + 1]):
                cosines[user, position] += profile[terms[entry]] * weights[entry] / length
    return cosines
