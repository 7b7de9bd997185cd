"""The main job on data that needs no download."""

from pathlib import Path
from typing import Any

import pandas as pd

from recbole_cdr_plugin.converters.demo import SOURCE, TARGET, write_demo_domains
from recbole_cdr_plugin.core.atomic import ITEM, USER
from recbole_cdr_plugin.runs.train import train_resolved
from recbole_cdr_plugin.settings.resolve import complete

MODELS = ("PTUPCDR", "LinearBridge", "EMCDR", "CMF", "TGT")
VISITORS = {
    "family": ["Toy Story", "Aladdin", "Lion King, The", "Mary Poppins", "Beauty and the Beast"],
    "noir": ["Chinatown", "Maltese Falcon, The", "Vertigo", "Rear Window", "Third Man, The"],
}


def demo(
    data_path: str | Path = "atomic_data", output_dir: str | Path = "runs/demo", **settings: Any
) -> pd.DataFrame:
    """Predict MovieLens-100k's dramas for users known only by other films.

    Args:
        data_path: Where the two domains are written.
        output_dir: Where each model's run is kept.
        **settings: Those of `train`, for whichever models use them.

    Returns:
        The test metrics, a row for each model and baseline.

    Raises:
        CdrError: As `train` does.
    """
    source, target = write_demo_domains(data_path)
    task = {"source_domain": source, "target_domain": target, "data_path": data_path, "overwrite": True}
    each = [task | settings | {"model": model, "output_dir": Path(output_dir) / model} for model in MODELS]
    results = [train_resolved(complete(given, shared=settings), {}).result for given in each]
    rows = {result["model"]: result["test_result"] for result in results} | results[0].get("baselines", {})
    return pd.DataFrame.from_dict(rows, orient="index")


def demo_lists(data_path: str | Path = "atomic_data", output_dir: str | Path = "runs/demo") -> pd.DataFrame:
    """CrossRank's dramas for the made-up VISITORS, from the domains that `demo` wrote."""
    task = {"source_domain": SOURCE, "target_domain": TARGET, "data_path": data_path, "test_ratio": 0}
    given = task | {"model": "CrossRank", "output_dir": Path(output_dir) / "CrossRank", "overwrite": True}
    recommender = train_resolved(complete(given), {}).recommender
    titles = pd.Series(recommender.schema.source_titles, recommender.schema.source_ids)
    seen = pd.Series(VISITORS).explode().rename_axis(USER).reset_index(name="title")
    history = seen.merge(titles.rename_axis(ITEM).reset_index(name="title"))
    lists = recommender.recommend(list(VISITORS), 3, history=history[[USER, ITEM]], reasons=1)
    lists["because"] = lists.because.map(titles).fillna(lists.because)
    return lists.set_index([USER, "rank"])[["title", "because"]]
