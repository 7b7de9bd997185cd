"""What is known of items besides their interactions: a text, and perhaps vectors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from recbole_cdr_plugin.core.errors import DataError


@dataclass(frozen=True, eq=False)
class ItemContent:
    """An empty text, or a vector of zeros, is a missing one. `vectors` has a matrix for each field."""

    texts: Sequence[str]
    vectors: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def blank(cls, n_items: int) -> "ItemContent":
        return cls([""] * n_items)

    @classmethod
    def stack(cls, parts: Sequence["ItemContent"]) -> "ItemContent":
        """The items of all parts, in order. Vectors of one field are taken to be in one space."""
        widths = {name: matrix.shape[1] for part in parts for name, matrix in part.vectors.items()}
        vectors = {
            name: np.vstack([part.matrix({name: width}) for part in parts]) for name, width in widths.items()
        }
        return cls([text for part in parts for text in part.texts], vectors)

    def matrix(self, widths: Mapping[str, int]) -> np.ndarray:
        """The vectors of the given fields side by side, with zeros for a field that these items lack."""
        blocks = [np.zeros((len(self.texts), 0), np.float32)]
        for name, width in widths.items():
            block = self.vectors.get(name, np.zeros((len(self.texts), width), np.float32))
            if block.shape[1] != width:
                raise DataError(
                    f"The vectors called {name} have {block.shape[1]} numbers for some items and {width} for "
                    "others. Make them with one model, or give them different names."
                )
            blocks.append(block)
        return np.hstack(blocks)
