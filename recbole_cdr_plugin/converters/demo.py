"""Two domains that need no download: RecBole's copy of MovieLens-100k, split by genre."""

from importlib.util import find_spec
from pathlib import Path

import pyarrow.compute as pc

from recbole_cdr_plugin.converters.writer import AtomicTable, write_atomic
from recbole_cdr_plugin.core.atomic import FIELD_TYPES, ITEM, atomic_path
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.tables.atomic import read_atomic

SOURCE, TARGET = "ml_other", "ml_drama"
MOVIE_FIELDS = {ITEM: ITEM, "movie_title": "title", "release_year": "year", "class": "genres"}
MOVIE_TYPES = {ITEM: "token", "title": "token", "year": "token", "genres": "token_seq"}


def write_demo_domains(data_path: str | Path) -> tuple[str, str]:
    """Write both domains' `.inter` and `.item` files, and return the source's name and the target's.

    Raises DataError if RecBole's example is missing or `data_path` cannot be written.
    """
    examples = _recbole_examples()
    ratings = read_atomic(atomic_path(examples, "ml-100k"))
    movies = read_atomic(atomic_path(examples, "ml-100k", "item"))
    movies = movies.select(list(MOVIE_FIELDS)).rename_columns(list(MOVIE_FIELDS.values()))
    is_drama = pc.match_substring(movies["genres"], "Drama")
    files = {}
    for domain, chosen in ((SOURCE, pc.invert(is_drama)), (TARGET, is_drama)):
        items = movies.filter(chosen)
        rows = ratings.filter(pc.is_in(ratings[ITEM], items[ITEM].combine_chunks()))
        files[atomic_path(data_path, domain)] = AtomicTable(rows, FIELD_TYPES)
        files[atomic_path(data_path, domain, "item")] = AtomicTable(items, MOVIE_TYPES)
    write_atomic(files)
    return SOURCE, TARGET


def _recbole_examples() -> Path:
    """Found without importing RecBole, which takes seconds."""
    spec = find_spec("recbole")
    examples = Path(spec.origin).parent / "dataset_example" if spec and spec.origin else None
    if examples is None or not atomic_path(examples, "ml-100k").is_file():
        raise DataError("The demo needs the MovieLens-100k inside RecBole. Install RecBole from PyPI.")
    return examples
