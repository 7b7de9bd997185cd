"""Items' titles, descriptions, labels and vectors, from the columns of an `.item` file."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_plugin.core.atomic import is_title
from recbole_cdr_plugin.core.content import ItemContent
from recbole_cdr_plugin.core.errors import DataError


def content_fields(types: Mapping[str, str], id_field: str, wanted: Collection[str] | None) -> dict[str, str]:
    """The fields that are content, with their RecBole types. A single number, such as a price, is none."""
    usable = {name: kind for name, kind in types.items() if name != id_field and kind != "float"}
    return {name: kind for name, kind in usable.items() if wanted is None or name in wanted}


def content_of(table: pa.Table, types: Mapping[str, str], items: np.ndarray, n_items: int) -> ItemContent:
    """Row j of `table` describes the item with the number items[j]."""
    columns = {name: table[name].combine_chunks().cast(pa.large_string()).fill_null("") for name in types}
    words = [_as_words(name, column) for name, column in columns.items() if types[name] != "float_seq"]
    # Only a text's first words are read, so a description must not push the title and the labels out.
    words.sort(key=lambda column: pc.sum(pc.binary_length(column)).as_py() or 0)
    texts = np.full(n_items, "", object)
    if words:
        joined = pc.binary_join_element_wise(*words, pa.scalar(" ", pa.large_string()))
        texts[items] = joined.to_numpy(zero_copy_only=False)
    vectors = {
        name: _vectors(name, columns[name], items, n_items) for name in types if types[name] == "float_seq"
    }
    return ItemContent(texts.tolist(), {name: matrix for name, matrix in vectors.items() if matrix.size})


def _as_words(name: str, column: pa.Array) -> pa.Array:
    """Category 12 is not brand 12, so a bare number takes its field's name."""
    if is_title(name):
        return column
    return pc.replace_substring_regex(column, r"\b(\d+)\b", "".join(filter(str.isalpha, name))[:20] + r"\1")


def _vectors(name: str, column: pa.Array, items: np.ndarray, n_items: int) -> np.ndarray:
    column = pc.utf8_trim_whitespace(column)
    is_given = pc.not_equal(column, "")
    lists = pc.utf8_split_whitespace(column.filter(is_given))
    widths = pc.unique(pc.list_value_length(lists)).to_pylist() or [0]
    cure = "Mend the file, or name other fields in content_fields."
    if len(widths) > 1:
        raise DataError(f"The vectors called {name} have from {min(widths)} to {max(widths)} numbers. {cure}")
    try:
        numbers = lists.flatten().cast(pa.float32()).to_numpy()
    except pa.ArrowInvalid:
        raise DataError(f"The vectors called {name} hold something that is no number. {cure}") from None
    matrix = np.zeros((n_items, widths[0]), np.float32)
    matrix[items[is_given.to_numpy(zero_copy_only=False)]] = numbers.reshape(len(lists), widths[0])
    matrix[~np.isfinite(matrix).all(axis=1)] = 0
    return matrix
