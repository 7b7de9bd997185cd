"""What `train` returns, and how it is printed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Run:
    """`result` is what result.json holds. A stock model on one dataset has no folder."""

    folder: Path | None
    result: dict[str, Any]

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
        if warm := self.result.get("warm_start"):
            lines.append(f"Warm start: {warm['users']:,} test users' ratings were halved {warm['split']}.")
        return "\n".join(lines + ([f"Saved in {self.folder}"] if self.folder else []))


def printed(table: pd.DataFrame) -> str:
    return table.to_string(float_format="{:.4f}".format)
