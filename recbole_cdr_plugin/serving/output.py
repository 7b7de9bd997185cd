"""Answers and vectors written to files."""

from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from recbole_cdr_plugin.core.errors import SettingsError
from recbole_cdr_plugin.core.files import replacing
from recbole_cdr_plugin.serving.recommender import Recommender

OTHER_FORMATS = (
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".gz", ".zip", ".bz2", ".xz", ".zst", ".feather", ".arrow"),
    *(".orc", ".avro", ".pkl", ".pickle", ".npy", ".npz", ".h5", ".db", ".sqlite", ".xml", ".html", ".pdf"),
    *(".yaml", ".yml"),
)


def check_name(path: str | Path) -> None:
    """Refuse a name that promises a format which is not written."""
    if Path(path).suffix.lower() in OTHER_FORMATS:
        raise SettingsError(f"{path} cannot be written. End the name in .csv, .tsv, .jsonl or .parquet.")


def write_answer(frame: pd.DataFrame, path: str | Path) -> None:
    """In the format that the name says, or else as CSV. Ids are written exactly as they are."""
    check_name(path)
    suffix = Path(path).suffix.lower()
    with replacing(Path(path).expanduser()) as partial, open(partial, "wb") as file:
        if suffix in (".parquet", ".pq"):
            frame.to_parquet(file, index=False)
        elif suffix in (".json", ".jsonl", ".ndjson"):
            frame.to_json(file, orient="records", lines=suffix != ".json")
        else:
            write_csv(frame, file, "\t" if suffix == ".tsv" else ",")


def write_csv(frame: pd.DataFrame, file: BinaryIO, separator: str = ",") -> None:
    table = pa.Table.from_pandas(frame, preserve_index=False)
    if "title" in frame and len(frame):  # a spreadsheet would run such a title as a formula
        titles = pc.replace_substring_regex(table["title"], r"^([=+@\t\r-])", r"'\1")
        table = table.set_column(table.column_names.index("title"), "title", titles)
    texts = [column.unique() for column in table.columns if column.type == pa.string()]
    needs_quotes = any(pc.match_substring_regex(text, f'["{separator}\r\n]').true_count for text in texts)
    file.write((separator.join(table.column_names) + "\n").encode())
    quoting = "needed" if needs_quotes else "none"
    csv.write_csv(
        table, file, csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=quoting)
    )


def export(run: str | Path, output_dir: str | Path, model: str | type | None = None) -> tuple[Path, Path]:
    """Write users.parquet and items.parquet. Both carry the model's checksum, which tells a pair.

    Args:
        run: The folder that `train` wrote.
        output_dir: Where the two files go.
        model: As for `Recommender`.

    Returns:
        The paths of the users' file and the items'.

    Raises:
        CdrError: If the run cannot be loaded, or its model has no vectors.
    """
    from pyarrow import parquet

    recommender, folder = Recommender(run, model), Path(output_dir).expanduser()
    paths = folder / "users.parquet", folder / "items.parquet"
    metadata = {"model_sha256": recommender.saved.description["weights_sha256"]}
    with replacing(paths[0]) as users, replacing(paths[1]) as items:
        for table, partial in zip(recommender.vectors(), (users, items)):
            parquet.write_table(table.replace_schema_metadata(metadata), partial, use_dictionary=["basis"])
    return paths
