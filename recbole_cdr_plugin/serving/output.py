"""Answers and vectors written to files."""

from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from recbole_cdr_plugin.core.files import replacing
from recbole_cdr_plugin.serving.recommender import Recommender


def write_answer(frame: pd.DataFrame, path: str | Path) -> None:
    """Parquet if the name says so, or else CSV. Ids are written exactly as they are."""
    with replacing(Path(path).expanduser()) as partial, open(partial, "wb") as file:
        if str(path).lower().endswith(".parquet"):
            frame.to_parquet(file, index=False)
        else:
            write_csv(frame, file)


def write_csv(frame: pd.DataFrame, file: BinaryIO) -> None:
    table = pa.Table.from_pandas(frame, preserve_index=False)
    texts = [column for column in table.columns if column.type == pa.string()]
    needs_quotes = any(
        pc.any(pc.match_substring_regex(column.unique(), '[",\r\n]')).as_py() for column in texts
    )
    file.write((",".join(table.column_names) + "\n").encode())
    csv.write_csv(
        table,
        file,
        csv.WriteOptions(include_header=False, quoting_style="needed" if needs_quotes else "none"),
    )


def export(run: str | Path, output_dir: str | Path) -> tuple[Path, Path]:
    """Write users.parquet and items.parquet. Both carry the model's checksum, which tells a pair."""
    from pyarrow import parquet

    recommender, folder = Recommender(run), Path(output_dir).expanduser()
    paths = folder / "users.parquet", folder / "items.parquet"
    metadata = {"model_sha256": recommender.saved.description["weights_sha256"]}
    with replacing(paths[0]) as users, replacing(paths[1]) as items:
        for table, partial in zip(recommender.vectors(), (users, items)):
            parquet.write_table(table.replace_schema_metadata(metadata), partial, use_dictionary=["basis"])
    return paths
