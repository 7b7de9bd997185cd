"""Fitted factors kept by what they depend on, so that the runs of a grid fit each once."""

import hashlib
import time
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.factors.model import FactorModel, Probe
from recbole_cdr_plugin.fitting.context import Stage


def fit_once(
    model: FactorModel, fit: Callable[..., None], interactions: Interactions, held_out: Any, stage: Stage
) -> None:
    """Call fit(interactions, held_out, stage), unless an earlier run has done the same."""
    context, started = stage.context, time.perf_counter()
    if context.shared is None:
        return fit(interactions, held_out, stage)
    key = _key(model, interactions, held_out if isinstance(held_out, Probe) else None, stage)
    if key in context.shared and not stage.watcher:  # a watched stage must really run
        weights, curve, context.seconds[stage.name] = context.shared[key]
        model.load_state_dict(weights)
        context.curves += curve
    else:
        fit(interactions, held_out, stage)
        curve = [point for point in context.curves if point["stage"] == stage.name]
        context.seconds[stage.name] = time.perf_counter() - started
        context.shared[key] = deepcopy(model.state_dict()), curve, context.seconds[stage.name]


def _key(model: FactorModel, interactions: Interactions, probe: Probe | None, stage: Stage) -> str:
    """Covers the stage's data, its settings and its starting weights."""
    members = [getattr(side, "members", None) for side in (model.users, model.items)]
    data = [interactions, *members, *((probe.given, probe.held_out) if probe else ())]
    settings = [
        stage.context.seed,
        stage.context.device,
        *(getattr(model.config, key) for key in model.depends_on),
    ]
    described = [stage.name, type(model), settings, [part.digest for part in data if part]]
    digest = hashlib.sha256(repr(described).encode())
    for name, tensor in model.state_dict().items():
        digest.update(f"{name} {tensor.shape}".encode())
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()
