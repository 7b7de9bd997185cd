"""Every estimator as a RecBole model."""

from functools import cache
from typing import Any

import numpy as np
import torch
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import InputType
from torch import Tensor

from recbole_cdr_plugin.core.errors import TrainingError
from recbole_cdr_plugin.core.histories import Histories
from recbole_cdr_plugin.estimators.estimator import Estimator
from recbole_cdr_plugin.estimators.factory import build_estimator
from recbole_cdr_plugin.scoring.median import as_medians
from recbole_cdr_plugin.scoring.scorer import Scorer
from recbole_cdr_plugin.settings.models import find_model


class StagedModel(GeneralRecommender):
    """The staged trainer fits its `estimator`. It then answers for the `known` users by its `scorer`."""

    input_type = InputType.POINTWISE
    estimator: Estimator
    scorer: Scorer | None = None

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        if not hasattr(dataset, "split"):
            raise TrainingError(
                f"{config['model']} needs a dataset that RecBole's create_dataset made for it."
            )
        self.schema, self.known = dataset.split.schema, dataset.split.final
        self.medians: dict[str, np.ndarray] = {}
        self.placeholder = torch.nn.Parameter(torch.zeros(1))  # a stock trainer fails obscurely without any
        entry = find_model(config["model_spec"])
        if entry.kind == "recbole":
            from recbole_cdr_plugin.recbole.stock import RecBoleEstimator

            estimator: Estimator = RecBoleEstimator(config, self.schema)
        else:
            estimator = build_estimator(entry, config.final_config_dict, self.schema)
        object.__setattr__(self, "estimator", estimator)  # not as a submodule: its state is `other_parameter`

    def calculate_loss(self, interaction: Any) -> Tensor:
        raise TrainingError(
            f"{type(self).__name__} is fitted in stages, not by batches of one loss. "
            "Take its trainer from RecBole's get_trainer(config['MODEL_TYPE'], config['model'])."
        )

    def _histories(self, users: np.ndarray) -> Histories:
        return self.schema.relevant(self.known.take(users))

    def predict(self, interaction: Any) -> Tensor:
        """Not a number until it is fitted, since RecBole counts its operations before that."""
        users, items = (interaction[field].cpu().numpy() for field in (self.USER_ID, self.ITEM_ID))
        if self.scorer is None:
            return torch.full((len(users),), torch.nan, device=self.device)
        distinct, rows = np.unique(users, return_inverse=True)
        predictions = self.scorer.predict(self._histories(distinct), rows, items)
        return torch.as_tensor(as_medians(predictions, self.medians), device=self.device)

    def full_sort_predict(self, interaction: Any) -> Tensor:
        if self.scorer is None:
            raise TrainingError(f"{type(self).__name__} is not fitted yet.")
        scores = self.scorer.scores(self._histories(interaction[self.USER_ID].cpu().numpy()))
        return torch.tensor(scores, dtype=torch.float32, device=self.device).flatten()

    def other_parameter(self) -> dict[str, Any]:
        return {"state": self.estimator.state(), "medians": self.medians}

    def load_other_parameter(self, saved: dict[str, Any]) -> None:
        self.estimator.load_state(saved["state"])
        self.scorer, self.medians = self.estimator.scorer(), saved["medians"]


@cache
def staged_class(name: str) -> type[StagedModel]:
    """RecBole tells models apart by the names of their classes."""
    return type(name, (StagedModel,), {"__module__": __name__})


def __getattr__(name: str) -> type[StagedModel]:
    """A pickled Config names its model's class."""
    if name.startswith("__"):
        raise AttributeError(name)
    return staged_class(name)
