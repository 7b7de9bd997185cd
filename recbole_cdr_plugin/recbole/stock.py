"""An ordinary RecBole model as an estimator: its own trainer on both domains' interactions, as ids alone."""

import logging
import sys
from copy import deepcopy
from typing import Any

import numpy as np
import psutil
import torch
from recbole.data.interaction import Interaction
from recbole.data.utils import get_dataloader
from recbole.sampler import Sampler
from recbole.utils import get_trainer, init_seed

from recbole_cdr_plugin.core.errors import DataError, TrainingError
from recbole_cdr_plugin.core.histories import HeldOut, Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.core.schema import Schema
from recbole_cdr_plugin.estimators.estimator import Estimator, State
from recbole_cdr_plugin.fitting.context import Context
from recbole_cdr_plugin.recbole.datasets import ArrayDataset
from recbole_cdr_plugin.recbole.trainer import redirected_output

PAIRS_AT_ONCE = 2**15


class JointDataset(ArrayDataset):
    """Source items are numbered after the target's."""

    def __init__(self, config: Any, schema: Schema, interactions: Interactions) -> None:
        self.schema, self.interactions = schema, interactions
        super().__init__(config)

    def _from_scratch(self) -> None:
        names = [f"{source.name}\t{token}" for source in self.schema.sources for token in source.items.tokens]
        self._set_ids(
            self.schema.users.tokens, np.r_[self.schema.target.items.tokens, np.array(names, object)]
        )
        self.inter_feat = Interaction(self._pairs(self.interactions.users, self.interactions.items))


class RecBoleEstimator(Estimator):
    """`config` is RecBole's. A user without interactions gets the items' popularity."""

    takes_histories = False

    def _build(self, interactions: Interactions) -> JointDataset:
        config, dataset = self.config, JointDataset(self.config, self.schema, interactions)
        if (
            config["model"] in ("EASE", "ADMMSLIM")
            and 20 * dataset.item_num**2 > psutil.virtual_memory().available
        ):
            raise DataError(
                f"{config['model']} inverts a matrix over all {dataset.item_num:,} items, "
                "which does not fit in memory."
            )
        self.interactions, self.model = interactions, config.model_class(config, dataset).to(config["device"])
        return dataset

    def fit(self, train: Histories, valid: HeldOut | None, context: Context) -> None:
        config = self.config
        init_seed(config["seed"], config["reproducibility"])
        with context.stage("training") as stage:
            loader = self._loader(self._build(train.both))
            self.trainer = trainer = self._trainer(context)
            best: dict[str, Any] = {}

            def keep_best(*_: Any, **__: Any) -> None:
                """RecBole's checkpoint pickles the model's class, which fails for one from a notebook."""
                best.update(weights=deepcopy(self.model.state_dict()), others=self.model.other_parameter())

            trainer._save_checkpoint = keep_best
            trainer.fit(loader, valid, show_progress=context.show_progress and sys.stderr.isatty())
            del trainer._save_checkpoint
            if best:
                self.model.load_state_dict(best["weights"])
                self.model.load_other_parameter(best["others"])
            for loss in trainer.train_loss_dict.values():
                stage.record(loss)

    def refit(self, train: Histories, context: Context) -> None:
        """As in RecBole, the validation interactions stay out."""

    def _loader(self, dataset: JointDataset) -> Any:
        config, sampling = self.config, self.config["train_neg_sample_args"]
        sampler = None
        if sampling["distribution"] != "none":
            sampler = Sampler(["train"], [dataset], sampling["distribution"], sampling["alpha"]).set_phase(
                "train"
            )
        return get_dataloader(config, "train")(config, dataset, sampler, shuffle=config["shuffle"])

    def _trainer(self, context: Context) -> Any:
        """Its validation is ours. A user's model gets RecBole's trainer for its type."""
        kind = get_trainer(self.config["MODEL_TYPE"], self.config["model_spec"])
        with redirected_output(self.config):
            trainer = kind(self.config, self.model)
        trainer.logger, trainer.valid_metric_bigger = logging.getLogger("recbole_cdr_plugin"), True
        trainer.best_valid_score = -np.inf

        def validate(*_: Any, **__: Any) -> tuple[float, dict[str, float]]:
            assert context.validate
            score = context.validate(self)
            return score, {trainer.valid_metric: score}

        trainer._valid_epoch = validate
        return trainer

    @torch.no_grad()
    def scores(self, histories: Histories) -> np.ndarray:
        config, n_items = self.config, self.schema.n_items
        users = Interaction({config["USER_ID_FIELD"]: torch.as_tensor(histories.users).long()}).to(
            config["device"]
        )
        self.model.eval()
        try:
            scores = self.model.full_sort_predict(users).view(len(users), -1)[:, :n_items]
        except NotImplementedError:
            pairs = users.repeat_interleave(n_items)
            pairs[config["ITEM_ID_FIELD"]] = torch.arange(n_items, device=config["device"]).repeat(len(users))
            parts = [pairs[first : first + PAIRS_AT_ONCE] for first in range(0, len(pairs), PAIRS_AT_ONCE)]
            scores = torch.cat([self.model.predict(part).view(-1) for part in parts]).view(len(users), -1)
        found, is_known = scores.float().cpu().numpy(), self.interactions.counts[histories.users] > 0
        if (
            is_known.sum() > 50 and (found[is_known, 1:] == found[is_known, 1:2]).all()
        ):  # ties would go by position
            raise TrainingError(f"{config['model']} gives held-out users one score for all target items.")
        return np.where(is_known[:, None], found, self.interactions.item_counts[:n_items].astype(np.float32))

    def state(self) -> State:
        """What the model derives from its dataset when it is built is left out, and derived again."""
        others = {
            name: value for name, value in self.model.other_parameter().items() if torch.is_tensor(value)
        }
        state = {"starts": self.interactions.starts, "items": self.interactions.items}
        for group, tensors in ("weights", self.model.state_dict()), ("others", others):
            state |= {
                f"{group}.{name}": tensor.detach().to_dense().cpu().numpy()
                for name, tensor in tensors.items()
            }
        return state

    def load_state(self, state: State) -> None:
        n_items = self.schema.n_items + self.schema.n_source_items
        self._build(
            Interactions(state["starts"], state["items"], np.ones(len(state["items"]), np.float32), n_items)
        )
        groups: dict[str, dict[str, torch.Tensor]] = {"weights": {}, "others": {}}
        for key in state.keys() - {"starts", "items"}:
            group, _, name = key.partition(".")
            groups[group][name] = torch.as_tensor(state[key], device=self.config["device"])
        self.model.load_state_dict(groups["weights"])
        self.model.load_other_parameter(groups["others"])
