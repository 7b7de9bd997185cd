"""What `train` returns, and how it is printed."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from recbole_cdr_plugin.core.errors import SettingsError
from recbole_cdr_plugin.serving.recommender import Recommender
from recbole_cdr_plugin.serving.snapshot import Snapshot


@dataclass(frozen=True)
class Run:
    """What `train` gives.

    Attributes:
        folder: None with `output_dir=False`, and for a RecBole model that ran as under RecBole's script.
        result: What result.json holds.
    """

    folder: Path | None
    result: dict[str, Any]
    snapshot: Snapshot | None = field(default=None, repr=False)

    @cached_property
    def recommender(self) -> Recommender:
        """The trained model, ready to serve. Raises CdrError if the run left none."""
        if not (saved := self.snapshot or self.folder):
            raise SettingsError("A RecBole model on one dataset is served only if you give output_dir.")
        return Recommender(saved, self.result["settings"]["model"])

    @property
    def table(self) -> pd.DataFrame:
        """The test metrics, one row for the model and one for each baseline."""
        result, model = self.result, self.result["model"]
        rows = {model: result["test_result"], **result.get("baselines", {})}
        if best := result.get("best_epoch_on_test_set"):
            rows[f"{model}, best epoch on the test set"] = best
        if warm := result.get("warm_start"):
            rows |= {f"{model}, {state}, on the later half": warm[state] for state in ("cold", "warm")}
        return pd.DataFrame.from_dict(rows, orient="index")

    def __str__(self) -> str:
        if not self.result:
            return ""
        lines = [printed(self.table) if self.result["test_result"] else "No test users, so no test result."]
        if not self.result["test_result"] and (valid := self.result["best_valid_result"]):
            lines.append("Validation: " + ", ".join(f"{name} {value:.4f}" for name, value in valid.items()))
        lines += self._details()
        if warm := self.result.get("warm_start"):
            lines.append(f"Warm start: {warm['users']:,} test users' ratings were halved {warm['split']}.")
        return "\n".join(lines + ([f"Saved in {self.folder}"] if self.folder else []))

    def _details(self) -> list[str]:
        result, lines = self.result, []
        if groups := result.get("groups"):
            metric = result["settings"]["valid_metric"].lower()
            columns = {
                f"{group['users']:,} {kind}": {result["model"]: group["test_result"][metric]}
                | {name: figures[metric] for name, figures in group["baselines"].items()}
                for kind, group in groups.items()
            }
            lines += [
                f"Above are the cold and the withheld users. {metric} by kind of user:",
                printed(pd.DataFrame(columns)),
            ]
        if share := result.get("test_rows_on_new_items"):
            lines.append(f"{share:.1%} of the test rows are on items that training never saw.")
        if lists := result.get("lists"):
            lines.append(
                "The lists cover {coverage:.1%} of the items. Two users share {overlap:.0%} of theirs, "
                "and the commonest item is in {commonest:.0%}.".format(**lists)
            )
        return lines


@dataclass(frozen=True)
class SeveralRuns(Run):
    """One run for each direction. `result` has their results, by name."""

    runs: dict[str, Run] = field(default_factory=dict)

    @cached_property
    def recommender(self) -> Recommender:
        raise SettingsError(f"Choose a direction, as in run.runs['{next(iter(self.runs))}'].recommender.")

    @property
    def table(self) -> pd.DataFrame:
        return pd.concat({name: run.table for name, run in self.runs.items()})

    def __str__(self) -> str:
        return "\n\n".join(f"{name}\n{run}" for name, run in self.runs.items() if run.result)


def printed(table: pd.DataFrame) -> str:
    return table.to_string(float_format="{:.4f}".format)
