"""Time `convert` on large synthetic files, beside the loop that people usually write.

python benchmarks/convert.py [--gigabytes 1] [--rows 30000000] [--folder DIR]
"""

import argparse
import gzip
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

ROWS_PER_WRITE = 100_000
USERS, ITEMS = 2_000_000, 500_000


def random_rows(rng: Any, count: int) -> Any:
    users = (USERS * rng.random(count) ** 2).astype(int).tolist()
    items = (ITEMS * rng.random(count) ** 2).astype(int).tolist()
    times = rng.integers(900_000_000, 1_406_000_000, count).tolist()
    return zip(users, items, rng.integers(1, 6, count).tolist(), times)


def write_reviews(path: Path, size: float) -> None:
    """As Amazon's 2014 reviews: about 1 kB each, mostly text that gzip shrinks to a third."""
    import numpy as np
    from isal import igzip

    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("etaoinshrdlucmfwyp"), rng.integers(2, 9))) for _ in range(20_000)]
    text = " ".join(words[rank] for rank in (len(words) ** rng.random(2_000_000)).astype(int))
    with igzip.open(path, "wt", compresslevel=2) as file:
        while path.stat().st_size < size:
            count = ROWS_PER_WRITE // 10
            starts, lengths = rng.integers(0, len(text), count), rng.exponential(800, count).astype(int)
            file.writelines(
                f'{{"reviewerID": "A{user:013}", "asin": "B{item:09}", "reviewerName": "name", '
                f'"helpful": [0, 0], "reviewText": "\\"{text[start : start + length]}\\"", '
                f'"overall": {rating}.0, "summary": "{text[start : start + 25]}", '
                f'"unixReviewTime": {seconds}, "reviewTime": "05 21, 2014"}}\n'
                for (user, item, rating, seconds), start, length in zip(
                    random_rows(rng, count), starts, lengths
                )
            )


def write_ratings(path: Path, rows: int) -> None:
    """As Amazon's 2023 ratings, whose 28-character user ids are the longest in common use."""
    import numpy as np

    rng = np.random.default_rng(0)
    with open(path, "w") as file:
        file.write("user_id,parent_asin,rating,timestamp\n")
        for first in range(0, rows, ROWS_PER_WRITE):
            file.writelines(
                f"A{user:027},B{item:09},{rating}.0,{seconds}123\n"
                for user, item, rating, seconds in random_rows(rng, min(ROWS_PER_WRITE, rows - first))
            )


def plain_loop(path: Path) -> int:
    with gzip.open(path) as file:
        reviews = map(json.loads, file)
        return len([(r["reviewerID"], r["asin"], r["overall"], r["unixReviewTime"]) for r in reviews])


def our_convert(path: Path) -> int:
    from recbole_cdr_plugin.converters.convert import convert

    with tempfile.TemporaryDirectory(dir=path.parent) as data_path:
        return convert(path, "domain", data_path).rows_read


def measured(job: Callable[[Path], int], path: Path) -> tuple[int, float, float]:
    start = time.perf_counter()
    rows = job(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return rows, time.perf_counter() - start, peak / 1e9


def in_new_process(job: Callable[..., Any], *arguments: Any) -> Any:
    """So that each figure counts its own imports and no other job's memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def compare(path: Path, jobs: dict[str, Callable[[Path], int]]) -> None:
    print(f"{path.name}, {path.stat().st_size / 1e9:.2f} GB")
    for name, job in jobs.items():
        rows, seconds, peak = in_new_process(measured, job, path)
        print(f"  {name:<22}{rows:>12,} rows{seconds:>8.1f} s{peak:>7.2f} GB at peak", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--gigabytes", type=float, default=1, help="size of the gzipped reviews; 0 skips them"
    )
    parser.add_argument("--rows", type=int, default=30_000_000, help="rows of the CSV file; 0 skips it")
    parser.add_argument("--folder", type=Path, help="keep the synthetic files here, and reuse them")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if args.gigabytes:
            reviews = folder / f"reviews_{args.gigabytes:g}.json.gz"
            if not reviews.exists():
                in_new_process(write_reviews, reviews, args.gigabytes * 1e9)
            compare(reviews, {"gzip and json.loads": plain_loop, "convert": our_convert})
        if args.rows:
            ratings = folder / f"ratings_{args.rows}.csv"
            if not ratings.exists():
                in_new_process(write_ratings, ratings, args.rows)
            compare(ratings, {"convert": our_convert})


if __name__ == "__main__":
    main()
