"""The manual's examples: fenced blocks marked sh, python or yaml are run in order. Unmarked ones are not."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from synthetic import planted

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.cli import main
from recbole_cdr_plugin.core.defaults import model_defaults, model_family, plugin_models
from recbole_cdr_plugin.runs.settings import resolve

ROOT = Path(__file__).parents[2]


def blocks(page):
    return re.findall(r"(?ms)^```(sh|python|yaml)\n(.*?)^```", (ROOT / page).read_text())


def write_named(text, folder="."):
    Path(folder, text.splitlines()[0].removeprefix("# ")).write_text(text)


@pytest.mark.parametrize(
    "pages",
    [["README.md"], ["docs/training.md", "docs/serving.md", "docs/settings.md", "docs/recbole.md"]],
    ids=str,
)
def test_examples_run(pages):
    source, target = planted(80, 40, 8)
    history = source[source.user_id == "u1"].assign(user_id="newcomer")
    files = {"books": source, "films": target, "pairs": target, "users": target, "history": history}
    for name, frame in (files | {"sold_out": target[:3]}).items():
        frame.to_csv(f"{name}.csv", index=False)
    for kind, text in (block for page in pages for block in blocks(page)):
        if kind == "yaml":
            write_named(text)
        elif kind == "python":
            exec(text, {})
        for line in text.splitlines() if kind == "sh" else []:
            assert main(shlex.split(line, comments=True)[1:]) == 0, line
    assert len(pd.read_csv("lists.csv")) > 0


def test_a_new_bridge_takes_one_file_and_one_yaml(task):
    shutil.copytree(Path(cdr.__file__).parent, "site/recbole_cdr_plugin")
    for _, text in blocks("docs/models.md"):
        write_named(text, "site")
    script = f"""
import recbole_cdr_plugin as cdr
from recbole.utils import get_model
assert get_model("Gated").__name__ == "Gated"
run = cdr.train("Gated", **{task}, base_model="DNN", gate_size=4, epochs=1)
assert run.table.rmse["Gated"] < 0.8 * run.table.rmse["Bias"]
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": "site"}, check=True)


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    keys = {
        key for name in plugin_models() if model_family(name) == "staged" for key in model_defaults(name, {})
    }
    fixed = {"model_family", "eval_args", "eval_batch_size", "train_neg_sample_args", "normalize_all"}
    assert [key for key in keys - fixed if f"`{key}`" not in page] == []


@pytest.mark.parametrize(
    "name", ["task1.yaml", "task2.yaml", "task3.yaml", "difsr_beauty.yaml", "fm_ml100k.yaml"]
)
def test_shipped_configs_are_valid(name):
    model = {"model": "DIFSR"} if name.startswith("difsr") else {}
    assert resolve([name], model)["model"] in ("PTUPCDR", "DIFSR", "FM")


@pytest.mark.parametrize("page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / link if link else page
        assert path.exists(), link
        headings = re.findall(r"(?m)^#+ (.*)", path.read_text()) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
