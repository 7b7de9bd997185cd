"""The manual's examples: fenced blocks marked sh, python or yaml are run in order. Unmarked ones are not."""

import re
import shlex
from itertools import product
from pathlib import Path

import pandas as pd
import pytest
from synthetic import planted

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.cli import main
from recbole_cdr_plugin.settings import reference
from recbole_cdr_plugin.settings.models import FACTOR_CONFIGS, MODELS
from recbole_cdr_plugin.settings.resolve import resolve
from recbole_cdr_plugin.settings.run import TaskConfig

ROOT = Path(__file__).parents[2]


def blocks(page):
    return re.findall(r"(?ms)^```(sh|python|yaml)\n(.*?)^```", (ROOT / page).read_text())


def write_named(text, folder="."):
    Path(folder, text.splitlines()[0].removeprefix("# ")).write_text(text)


@pytest.mark.parametrize(
    "pages",
    [
        ["README.md"],
        ["docs/training.md", "docs/serving.md", "docs/settings.md", "docs/recbole.md"],
        ["docs/training.md", "docs/extending.md", "docs/evaluation.md"],
    ],
    ids=str,
)
def test_examples_run(pages, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    source, target = planted(80, 40, 8)
    history = source[source.user_id == "u1"].assign(user_id="newcomer")
    files = {"books": source, "films": target, "pairs": target, "users": target, "history": history}
    catalogue = target[["item_id"]].assign(title="Film " + target.item_id)
    for name, frame in (files | {"sold_out": target[:3], "catalogue": catalogue}).items():
        frame.to_csv(f"{name}.csv", index=False)
    for kind, text in (block for page in pages for block in blocks(page)):
        if kind == "yaml" or (kind == "python" and text.startswith("# my_")):
            write_named(text)
        elif kind == "python":
            exec(text, {})
        for line in text.splitlines() if kind == "sh" else []:
            assert main(shlex.split(line, comments=True)[1:]) == 0, line
    assert len(list(Path("runs").glob("*/model.json"))) > 0
    assert "docs/extending.md" in pages or len(pd.read_csv("lists.csv")) > 0


def test_the_settings_page_and_help_are_those_of_the_configs(capsys):
    assert reference.markdown() in (ROOT / "docs/settings.md").read_text()
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    printed = capsys.readouterr().out
    for entry, (recipe, objective) in product(MODELS.values(), FACTOR_CONFIGS):
        config = entry.config_class(TaskConfig(recipe=recipe, objective=objective))
        assert all(
            f"--{key} (" in printed and field.description for key, field in config.model_fields.items()
        )


def test_every_public_name_is_in_the_reference_and_has_a_docstring():
    page = (ROOT / "docs/api.md").read_text()
    for name in set(cdr.__all__) - {"__version__"}:
        assert f"`{name}" in page and getattr(cdr, name).__doc__, name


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
