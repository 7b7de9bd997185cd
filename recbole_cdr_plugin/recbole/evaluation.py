"""Outcomes handed to RecBole's evaluator. `config` is RecBole's, or any mapping with its keys."""

from collections import Counter
from typing import Any

import numpy as np
import torch
from recbole.evaluator import Evaluator
from recbole.evaluator.collector import DataStruct

from recbole_cdr_plugin.core.errors import SettingsError, TrainingError
from recbole_cdr_plugin.scoring.outcome import Outcome


def metrics(config: Any, outcome: Outcome, item_counts: np.ndarray) -> dict[str, float]:
    """`item_counts` are the training interactions of each target item, which popularity metrics need."""
    collected, evaluator = DataStruct(), Evaluator(config)
    if outcome.predictions is not None:
        if not np.isfinite(outcome.predictions).all():
            raise TrainingError("The model predicts numbers that are not finite. Lower learning_rate.")
        collected["rec.score"] = torch.as_tensor(outcome.predictions).double()[:, None]
        collected["data.label"] = torch.tensor(outcome.held_out.values).double()[:, None]
    else:
        collected["rec.items"] = torch.as_tensor(outcome.lists)
        collected["rec.topk"] = torch.as_tensor(np.column_stack([outcome.hits, outcome.held_out.counts]))
        collected["data.num_items"] = len(item_counts)
        collected["data.count_items"] = Counter({item: n for item, n in enumerate(item_counts.tolist()) if n})
    for name, metric in evaluator.metric_class.items():
        if not all(need in collected for need in metric.metric_need):
            raise SettingsError(
                f"The metric {name} is not available with objective {config['objective']} across domains."
            )
    return {name: float(value) for name, value in evaluator.evaluate(collected).items()}
