"""What cells and metrics are called."""

from dataclasses import dataclass

ROLES = METHOD, BASELINE, CONTROL = "method", "baseline", "control"
ERRORS = ("mae", "rmse")
PER_USER = (*ERRORS, "ndcg", "recall", "precision", "hit", "mrr", "map")


@dataclass(frozen=True)
class Label:
    """A cell's place in the table. Listed test users have no beta; baselines and stock models no base."""

    task: str
    beta: float | None
    base: str
    name: str
    role: str
    seed: int

    @property
    def split(self) -> tuple[str, float | None]:
        return self.task, self.beta

    @property
    def model(self) -> str:
        return f"{self.name}, shuffled" if self.role == CONTROL else self.name

    def __str__(self) -> str:
        return f"{split_title(*self.split)}, {on_base(self.model, self.base)}, seed {self.seed}"


def split_title(task: str, beta: float | None) -> str:
    return task if beta is None else f"{task}, beta {beta:g}"


def on_base(model: str, base: str) -> str:
    return f"{model} on {base}" if base else model


def is_error(metric: str) -> bool:
    """Whether lower is better. A word such as "warm" may stand before the metric's name."""
    return metric.split()[-1] in ERRORS


def metric_title(metric: str) -> str:
    words, _, name = metric.rpartition(" ")
    is_word = name.startswith(("recall", "precision", "hit"))
    return f"{words} {name.capitalize() if is_word else name.upper()}".strip()
