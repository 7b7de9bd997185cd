"""RecBole's own trainers on the cross-domain split, ranking target items only."""

import logging
from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from recbole.utils import get_trainer

from recbole_cdr_plugin.core.errors import TrainingError
from recbole_cdr_plugin.trainer.base import redirected_output
from recbole_cdr_plugin.trainer.scoring import Outcome


class _TargetItemsOnly:
    """Mixed into a stock trainer. Registering it by name would alter every run of that model."""

    config: Any
    model: Any
    device: torch.device
    _lists: list[np.ndarray]

    def evaluate(self, eval_data: Any, *arguments: Any, **options: Any) -> Any:
        if not eval_data:
            return None
        self._n_target, self._lists = eval_data._dataset.split.domains.target.rows.n_columns, []
        self._is_flat = True
        self._owned = eval_data._dataset.split.owned(eval_data._dataset.question.known)
        result = super().evaluate(eval_data, *arguments, **options)  # type: ignore[misc]
        if self._is_flat:
            raise TrainingError(
                f"{self.config['model']} gives held-out users one score for all target items."
            )
        self.last_outcome = Outcome(eval_data._dataset.question.asked, lists=np.concatenate(self._lists))
        return {name: float(value) for name, value in result.items()}

    def _full_sort_batch_eval(self, batch: Any) -> tuple[Any, ...]:
        users, _, positive_users, positive_items = batch  # a held-out user's history is all in the source
        users = users.to(self.device)
        try:
            scores = self.model.full_sort_predict(users).view(len(users), -1)[:, : self._n_target].clone()
        except NotImplementedError:
            items = torch.arange(self._n_target, device=self.device).repeat(len(users))
            pairs = users.repeat_interleave(self._n_target)
            pairs.update(Interaction({self.config["ITEM_ID_FIELD"]: items}))
            parts = [
                self.model.predict(pairs[first : first + 2**15]) for first in range(0, len(pairs), 2**15)
            ]
            scores = torch.cat([part.view(-1) for part in parts]).view(len(users), -1)
        # RecBole would rank such scores by position and report a figure.
        if scores[:, 1:].isnan().any():
            raise TrainingError(f"{self.config['model']} gives scores that are no numbers.")
        self._is_flat &= bool((scores[:, 1:] == scores[:, 1:2]).all())
        scores[:, 0] = -np.inf
        done = sum(map(len, self._lists))
        owned = self._owned.span(slice(done, done + len(users)))
        scores[owned.owners, owned.columns] = -np.inf
        self._lists.append(scores.topk(max(self.config["topk"])).indices.cpu().numpy())
        return users, scores, positive_users, positive_items


def stock_trainer(config: Any, model: Any) -> Any:
    stock = get_trainer(config["MODEL_TYPE"], config["model"])
    with redirected_output(config):
        trainer = type(stock.__name__, (_TargetItemsOnly, stock), {})(config, model)
    trainer.logger = logging.getLogger("recbole_cdr_plugin")
    return trainer
