"""Items' texts and vectors as sparse rows of length one: TF-IDF of the words, beside the vectors."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recbole_cdr_plugin.core.content import ItemContent
from recbole_cdr_plugin.core.interactions import Interactions

MAX_WORDS = 30_000
WORDS_PER_ITEM = 48  # a title comes first, and a long description adds cost but little else
MAX_VECTOR_WIDTH = 96  # wider vectors keep their principal components
# Chinese and Japanese have no spaces, so each of their characters is a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]{2,40}")


@dataclass(frozen=True)
class ContentEncoder:
    """Turns content into terms, also for items that come after training."""

    words: tuple[str, ...]
    idf: np.ndarray
    vector_fields: tuple[str, ...]
    vector_widths: np.ndarray
    vector_mean: np.ndarray
    projection: np.ndarray

    @property
    def n_terms(self) -> int:
        return len(self.words) + self.projection.shape[1]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    def encode(self, content: ItemContent) -> Interactions:
        """Items by terms. Words and vector weigh alike in an item that has both."""
        vectors = content.matrix(dict(zip(self.vector_fields, self.vector_widths.tolist())))
        parts = self._of_texts(content.texts), self._of_vectors(vectors)
        owners, terms, weights = (np.concatenate(arrays) for arrays in zip(*parts))
        order = np.argsort(owners, kind="stable")
        entries = owners[order], terms[order], _unit(owners, weights)[order]
        return Interactions.from_grouped(*entries, (len(content.texts), self.n_terms))

    def _of_texts(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        numbers = self._numbers
        rows = [[numbers[word] for word in _words(text) if word in numbers] for text in texts]
        owners = np.repeat(np.arange(len(rows)), np.array([len(row) for row in rows], np.int64))
        terms = np.array([term for row in rows for term in row], np.int64)
        return owners, terms, _unit(owners, self.idf[terms])

    def _of_vectors(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        width = self.projection.shape[1]
        if width == 0:
            return np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
        items = np.flatnonzero(vectors.any(axis=1))
        projected = (vectors[items] - self.vector_mean) @ self.projection
        owners = np.repeat(items, width)
        terms = np.tile(len(self.words) + np.arange(width), len(items))
        return owners, terms, _unit(owners, projected.ravel())


def fit_encoder(content: ItemContent) -> ContentEncoder:
    """Keep the words that at least two items have, and the vectors' principal components."""
    counts = Counter(word for text in content.texts for word in _words(text))
    common = [(word, count) for word, count in counts.most_common(MAX_WORDS) if count > 1]
    words = tuple(word for word, _ in common)
    idf = 1 + np.log(len(content.texts) / np.array([count for _, count in common], np.float64))
    widths = {field: vectors.shape[1] for field, vectors in content.vectors.items()}
    components = _principal_components(content.matrix(widths))
    return ContentEncoder(words, idf, tuple(widths), np.array(list(widths.values()), np.int64), *components)


def _principal_components(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not vectors.any():
        return np.zeros(0, np.float32), np.zeros((0, 0), np.float32)
    given = vectors[vectors.any(axis=1)].astype(np.float32)
    mean = given.mean(axis=0)
    given -= mean
    _, components = np.linalg.eigh(given.T @ given)
    return mean, np.ascontiguousarray(components[:, -MAX_VECTOR_WIDTH:])


def _words(text: str) -> list[str]:
    return list(dict.fromkeys(_WORD.findall(text.casefold())))[:WORDS_PER_ITEM] if text else []


def _unit(owners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.bincount(owners, weights**2))
    return weights / np.maximum(lengths[owners], np.finfo(np.float32).tiny)
