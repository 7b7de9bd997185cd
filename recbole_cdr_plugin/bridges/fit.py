"""What every way of fitting a bridge is."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from recbole_cdr_plugin.bridges.bridge import Bridge
from recbole_cdr_plugin.bridges.features import UserFeatures
from recbole_cdr_plugin.core.histories import HeldOut, Histories
from recbole_cdr_plugin.fitting.context import Stage


class BridgeFit:
    """Fits `bridge` between two fitted factor models. `features` reads users in the source's."""

    is_residual = False

    def __init__(self, bridge: Bridge, features: Callable[[Histories], UserFeatures], target: Any) -> None:
        self.bridge, self.config, self.features, self.target = bridge, bridge.config, features, target

    @staticmethod
    def n_direct_weights(bridge: Bridge) -> int:
        """How many weights of its own each target item gets on the bridge's inputs."""
        return 0

    def fit(self, train: Histories, valid: HeldOut | None, direct: Tensor, stage: Stage) -> None:
        """`direct` is filled with the items' own weights."""
        raise NotImplementedError

    def refit(self, train: Histories, direct: Tensor, stage: Stage) -> None:
        """Take in the validation users, on the refitted factors."""

    @torch.no_grad()
    def mapping_targets(self, shared: Histories, users: UserFeatures) -> Tensor:
        fitted = self.target.encode(shared.target, shared.users)
        source, target = (torch.as_tensor(side.counts).to(fitted) for side in (shared.source, shared.target))
        return self.bridge.mapping_targets(users, fitted, target / (source + target))
