"""Fitted factor stages kept by what they depend on, so that runs of a grid fit each one once."""

import hashlib
from collections.abc import MutableMapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from recbole_cdr_plugin.core.rows import Rows
from recbole_cdr_plugin.networks.factors import Factors
from recbole_cdr_plugin.networks.paper_factors import PaperFactors
from recbole_cdr_plugin.trainer.alternating import Probe
from recbole_cdr_plugin.trainer.context import Context

SETTINGS = ("seed", "reg_weight", "als_sweeps", "device")
ADAM_SETTINGS = ("epochs", "learning_rate", "train_batch_size")


@dataclass(frozen=True)
class FittedStage:
    weights: dict[str, Tensor]
    curve: list[dict[str, Any]]
    seconds: float


SharedStages = MutableMapping[str, FittedStage]


def stage_key(context: Context, factors: Factors, rows: Rows, probe: Probe | None) -> str:
    """Covers the stage's data, its settings and its starting weights."""
    names = SETTINGS + (ADAM_SETTINGS if isinstance(factors, PaperFactors) else ())
    members = [getattr(side, "members", None) for side in (factors.users, factors.items)]
    data = [rows, *members, *((probe.known, probe.asked) if probe else ())]
    described = [
        context.name,
        type(factors),
        [context.config[name] for name in names],
        [d.digest for d in data if d],
    ]
    digest = hashlib.sha256(repr(described).encode())
    for name, tensor in factors.state_dict().items():
        digest.update(f"{name} {tensor.shape}".encode())
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()
