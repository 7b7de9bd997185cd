"""The parts that a factor-based estimator is given. It never asks which they are."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from recbole_cdr_plugin.bridges.features import FeatureExtractor
from recbole_cdr_plugin.bridges.fit import BridgeFit
from recbole_cdr_plugin.core.schema import Attribute
from recbole_cdr_plugin.factors.model import FactorModel
from recbole_cdr_plugin.fitting.context import stage_seed


@dataclass(frozen=True)
class Recipe:
    factors: Callable[[str, int, Sequence[Attribute]], FactorModel]  # from a stage's name and its items
    features: type[FeatureExtractor]
    bridge_fit: type[BridgeFit]
    calibrate: Callable[[Any, Any, Any], dict[str, float]]  # takes the estimator, its training and validation
    standardizes: tuple[str, ...]  # "source", "target" or both
    fades: bool  # whether old target interactions count for less when the future is predicted
    keeps_user_tables: bool  # or every user is folded in from their interactions
    seed: int


@contextmanager
def seeded(seed: int, stage: str) -> Iterator[None]:
    """torch's random numbers follow the stage inside, and are the caller's again afterwards."""
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(devices=gpus):
        for generator in torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus):
            generator.manual_seed(stage_seed(seed, stage))
        yield
