"""The main job on data that needs no download."""

from pathlib import Path
from typing import Any

import pandas as pd

from recbole_cdr_plugin.converters.demo import write_demo_domains
from recbole_cdr_plugin.runs.train import train

MODELS = ("PTUPCDR", "EMCDR", "CMF", "TGT")


def demo(
    data_path: str | Path = "atomic_data", output_dir: str | Path = "runs/demo", **settings: Any
) -> pd.DataFrame:
    """Predict MovieLens-100k's dramas for users known only by other films. Each model's run is kept."""
    source, target = write_demo_domains(data_path)
    shared = {"source_domain": source, "target_domain": target, "data_path": data_path, "overwrite": True}
    runs = [train(model, **shared | settings, output_dir=Path(output_dir) / model) for model in MODELS]
    rows = {run.result["model"]: run.result["test_result"] for run in runs} | runs[0].result.get(
        "baselines", {}
    )
    return pd.DataFrame.from_dict(rows, orient="index")
