"""The models that are trained on both domains at once, as one estimator around their networks."""

from typing import Any

import numpy as np
import torch

from recbole_cdr_plugin.core.histories import Basis, HeldOut, Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.core.schema import Schema
from recbole_cdr_plugin.estimators.estimator import Estimator, State
from recbole_cdr_plugin.estimators.recipe import seeded
from recbole_cdr_plugin.fitting.context import Context
from recbole_cdr_plugin.joint import bitgcf, cdrib, clfm, conet, deepapf, dtcdr, natr, unicdr
from recbole_cdr_plugin.joint.domains import TARGET, Domains
from recbole_cdr_plugin.joint.network import Network, VectorNetwork
from recbole_cdr_plugin.joint.training import Trainer
from recbole_cdr_plugin.scoring.inner_product import InnerProductScorer
from recbole_cdr_plugin.scoring.scorer import Scorer
from recbole_cdr_plugin.settings import joint

NETWORKS: dict[type, type[Network]] = {
    joint.CoNetConfig: conet.CoNet,
    joint.DTCDRConfig: dtcdr.DTCDR,
    joint.BiTGCFConfig: bitgcf.BiTGCF,
    joint.CLFMConfig: clfm.CLFM,
    joint.DeepAPFConfig: deepapf.DeepAPF,
    joint.NATRConfig: natr.NATR,
    joint.CDRIBConfig: cdrib.CDRIB,
    joint.UniCDRConfig: unicdr.UniCDR,
}
PAIRS_AT_ONCE, USERS_AT_ONCE = 4096, 128  # so that a layer's output stays in the processor's cache


class Joint(Estimator):
    """The config's class decides the network. A user whom it cannot score gets the items' popularity."""

    def __init__(self, config: Any, schema: Schema) -> None:
        super().__init__(config, schema)
        self.takes_histories = NETWORKS[type(config)].takes_histories
        self.epochs = min(config.epochs, config.epochs_without_validation)

    def fit(self, train: Histories, valid: HeldOut | None, context: Context) -> None:
        self._train("joint", train, valid, context)

    def refit(self, train: Histories, context: Context) -> None:
        """From the start, for the epochs that validation chose, so that every user is trained as long."""
        self._train("joint refit", train, None, context)

    def _build(self, train: Histories, device: Any) -> None:
        self.known, self.popularity = train, train.target.item_counts.astype(np.float32)
        domains = Domains.of(train, self.schema.twins, device)
        self.network = NETWORKS[type(self.config)](self.config, domains).to(device).eval()

    def _train(self, name: str, train: Histories, valid: HeldOut | None, context: Context) -> None:
        with seeded(context.seed, "joint"):
            self._build(train, context.device)
            for part, epochs in self.network.pretraining():
                with context.stage(f"source of {name}") as stage:
                    Trainer(part, stage).train(epochs)
            with context.stage(name) as stage:
                trainer, validate = Trainer(self.network, stage), context.validate
                if validate and valid and self._is_scored(valid.histories).any():
                    self.epochs = trainer.train_to_best(lambda: validate(self.scorer()))
                    context.chosen["epochs"] = self.epochs
                else:
                    trainer.train(self.epochs)

    def basis(self, histories: Histories) -> np.ndarray:
        basis = super().basis(histories if self.takes_histories else self.known.take(histories.users))
        if not self.network.serves_cold_users:
            basis[basis == Basis.source_ratings] = Basis.fallback_user
        return basis

    def _is_scored(self, histories: Histories) -> np.ndarray:
        return self.basis(histories) != Basis.fallback_user

    def scorer(self) -> Scorer:
        if not isinstance(self.network, VectorNetwork):
            return self
        users, items = self._vectors(self.known)
        return InnerProductScorer(lambda: self, items, users, self.basis(self.known))

    def embed(self, histories: Histories) -> np.ndarray:
        return self._vectors(histories)[0]

    @torch.no_grad()
    def _vectors(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        """A last coordinate, which is 1 only for a user who is not scored, selects the popularity."""
        assert isinstance(self.network, VectorNetwork)
        users, items = (vectors.cpu().numpy() for vectors in self.network.vectors(histories))
        is_scored, is_trained = self._is_scored(histories)[:, None], self.popularity[:, None] > 0
        return np.column_stack([users * is_scored, ~is_scored]), np.c_[items * is_trained, self.popularity]

    def scores(self, histories: Histories) -> np.ndarray:
        scores, scored = (
            np.tile(self.popularity, (len(histories), 1)),
            np.flatnonzero(self._is_scored(histories)),
        )
        items = np.argsort(self.popularity)  # so that NATR pads histories of like length
        for rows in _runs(scored, USERS_AT_ONCE):
            users = histories.users[rows, None]
            parts = [self._logits(users, run[None]) for run in _runs(items, PAIRS_AT_ONCE // len(rows))]
            scores[np.ix_(rows, items)] = np.hstack(parts)
        return scores

    def predict(self, histories: Histories, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        predictions = self.popularity[items]
        for pairs in _runs(np.flatnonzero(self._is_scored(histories)[users]), PAIRS_AT_ONCE):
            predictions[pairs] = self._logits(histories.users[users[pairs], None], items[pairs, None])[:, 0]
        return predictions

    @torch.no_grad()
    def _logits(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        tensor = self.network.domains.tensor
        return self.network(TARGET, tensor(users), tensor(items)).cpu().numpy()

    def state(self) -> State:
        """The interactions too, from which a network derives its graphs and histories."""
        state = {f"weights.{name}": t.cpu().numpy() for name, t in self.network.state_dict().items()}
        for name, rows in ("source", self.known.source), ("target", self.known.target):
            state |= {f"{name}.starts": rows.starts, f"{name}.items": rows.items}
        return state

    def load_state(self, state: State) -> None:
        def rows(name: str, n_items: int) -> Interactions:
            items = state[f"{name}.items"]
            return Interactions(state[f"{name}.starts"], items, np.ones(len(items), np.float32), n_items)

        schema = self.schema
        source, target = rows("source", schema.n_source_items), rows("target", schema.n_items)
        with seeded(0, "joint"):
            self._build(Histories(np.arange(schema.n_users), source, target), "cpu")
        names = self.network.state_dict()
        self.network.load_state_dict({name: torch.tensor(state[f"weights.{name}"]) for name in names})


def _runs(numbers: np.ndarray, length: int) -> list[np.ndarray]:
    return [numbers[first : first + length] for first in range(0, len(numbers), length)]
