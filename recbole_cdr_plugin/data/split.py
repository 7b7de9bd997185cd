"""What a splitter gives: everything that each part of a run may see."""

from dataclasses import dataclass, field
from typing import Any

from recbole_cdr_plugin.core.histories import HeldOut, Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.core.schema import Schema


@dataclass(frozen=True)
class Split:
    """Every choice is made by fitting `tuning` and scoring `valid`. Then `final` is fitted, and tested.

    Attributes:
        owned: All target items that each user has, held out or not. Only served lists go by it.
        counts: For result.json.
    """

    schema: Schema
    tuning: Histories
    valid: HeldOut | None
    final: Histories
    test: HeldOut | None
    owned: Interactions
    counts: dict[str, Any] = field(default_factory=dict)
