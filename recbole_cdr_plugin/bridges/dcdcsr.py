"""DCDCSR (Zhu et al., IJCAI 2018): a network onto embeddings that mix both domains by their sparsity."""

import torch
from torch import Tensor

from recbole_cdr_plugin.bridges.features import UserFeatures
from recbole_cdr_plugin.bridges.linear import MappingBridge


class BenchmarkBridge(MappingBridge):
    def mapping_targets(self, users: UserFeatures, fitted: Tensor, target_share: Tensor) -> Tensor:
        factors, rest = fitted.tensor_split([self.shape.width], 1)
        mixed = torch.lerp(aligned(users.factors, factors), factors, target_share[:, None])
        return torch.cat([mixed, rest], 1)


def aligned(source: Tensor, target: Tensor) -> Tensor:
    """Two domains' factors have unrelated axes: `source` rotated, scaled and shifted onto `target`."""
    centred = source - source.mean(0)
    left, strengths, right = torch.linalg.svd(centred.T @ (target - target.mean(0)))
    rotated = centred @ left @ right
    return rotated * strengths.sum() / centred.square().sum().clamp_min(1e-12) + target.mean(0)
