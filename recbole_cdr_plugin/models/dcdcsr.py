import torch
from torch import Tensor

from recbole_cdr_plugin.models.bridged import BridgedModel
from recbole_cdr_plugin.networks.bridge import Bridge, BridgeShape, MappingBridge
from recbole_cdr_plugin.networks.reader import Users


class BenchmarkBridge(MappingBridge):
    def aims(self, users: Users, fitted: Tensor, source_counts: Tensor, target_counts: Tensor) -> Tensor:
        """Benchmark vectors: each side counts by its share of the user's rows.

        The two domains' factors have unrelated axes, so the source's are first rotated, scaled and
        shifted onto the target's as closely as possible.
        """
        width = self.shape.width
        source, target = users.vector[:, :width], fitted[:, :width]
        centred = source - source.mean(0)
        left, strengths, right = torch.linalg.svd(centred.T @ (target - target.mean(0)))
        aligned = centred @ left @ right * strengths.sum() / centred.square().sum().clamp_min(
            1e-12
        ) + target.mean(0)
        share = (target_counts / (source_counts + target_counts))[:, None]
        return torch.cat([torch.lerp(aligned, target, share), fitted[:, width:]], 1)


class DCDCSR(BridgedModel):
    """A network onto vectors that mix both domains by their sparsity (Zhu et al., IJCAI 2018)."""

    def make_bridge(self, shape: BridgeShape) -> Bridge:
        return BenchmarkBridge(shape, self.config["mapping_hidden_size"])
