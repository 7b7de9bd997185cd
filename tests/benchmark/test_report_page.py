import csv
import io
import re
from base64 import b64decode
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
import yaml
from grid_fixtures import SMALL
from synthetic import planted, write

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.benchmark import markup
from recbole_cdr_plugin.benchmark.tables import Section, Table

TASK = r"<b>R&D</b> 50%_$\x$"
TITLE = r'=1+1 <i>"A"</i> $\b$ 映画'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.addresses = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    pytest.importorskip("matplotlib")
    root = tmp_path_factory.mktemp("report")
    source, target = (f.assign(user_id="00" + f["user_id"].str[1:]) for f in planted(60, 30, 6))
    task = write(root / "data", source, target) | yaml.safe_load(SMALL)
    cdr.convert(
        pd.DataFrame({"item_id": source["item_id"].unique(), "title": TITLE}),
        "books",
        root / "data",
        kind="item",
    )
    grid = {"tasks": [task | {"name": TASK}], "models": ["PTUPCDR", "EMCDR"], "test_ratios": [0.2, 0.5]}
    cdr.write_report(cdr.run_benchmark(grid, root / "out", 0).folder)
    return root / "out"


def test_the_page_needs_no_other_file_and_each_figure_has_its_own(folder):
    page = Page((folder / "report.html").read_text("utf-8"))
    assert all(address.startswith(("#", "data:")) for address in page.addresses)
    names = ["gain", "beta", "time", "curves_1", "tsne_1", "attention_1"]
    images = [b64decode(address.partition(",")[2]) for address in page.addresses if address[0] != "#"]
    assert images == [(folder / "figures" / f"{name}.svg").read_bytes() for name in names]
    assert all((folder / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF") for name in names)
    assert all(f"{value:.4f}" in page.texts for value in pd.read_csv(folder / "table.csv")["rmse"])


def test_ids_and_titles_stay_text_in_the_page_and_its_figures(folder):
    page = Page((folder / "report.html").read_text("utf-8"))
    assert TITLE in page.texts and TASK in page.texts and "i" not in page.tags
    assert TITLE in ElementTree.parse(folder / "figures/attention_1.svg").getroot().itertext()
    assert r"\textless{}b\textgreater{}R\&D" in (folder / "table.tex").read_text("utf-8")


def test_attention_names_each_users_own_items(folder):
    rows = pd.read_csv(folder / "figures/attention.csv", dtype={"user_id": str})
    assert set(rows["title"]) == {f"'{TITLE}"} and rows["user_id"].str.startswith("'00").all()
    assert rows.groupby("user_id")["weight"].sum().tolist() == pytest.approx([1] * 4, abs=1e-4)
    source = planted(60, 30, 6)[0].sort_values("timestamp")
    for user, items in rows.groupby("user_id")["item_id"]:
        assert list(items) == list(source["item_id"][source["user_id"] == f"u{user[3:]}"])


@pytest.mark.parametrize(("content", "message"), [(None, "holds no benchmark.json"), ("{", "damaged")])
def test_a_folder_without_a_benchmark_is_refused(content, message):
    pytest.importorskip("matplotlib")
    if content:
        Path("benchmark.json").write_text(content)
    with pytest.raises(cdr.CdrError, match=message):
        cdr.write_report(".")


def test_a_spreadsheet_gets_text_as_text_and_numbers_as_numbers():
    risky = ["=A1", "+1", "-1", "@A1", " =A1", "007", "1e3", "3/4", "MARCH1", "True"]
    plain = ["Task 1", 'a,"b"', "Marx", "映画"]
    frame = pd.DataFrame({"name": [*risky, *plain, "a\r=A1"], "value": -0.5})
    _, *rows = csv.reader(io.StringIO(markup.spreadsheet_csv(frame), newline=""))
    assert rows == [[name, "-0.5"] for name in [*(f"'{name}" for name in risky), *plain, "a =A1"]]


def test_latex_and_markdown_keep_their_columns():
    text = "[a](b) | c & d_e % \\input{f} ^~ #$ --\n<g>"
    sections = [Section("Title", "Note.", [Table(text, ["model", "RMSE"], [[text, "1 ± 2"]], best={(0, 1)})])]
    assert markup.latex(sections).splitlines()[-4] == (
        r"{[}a{]}(b) \textbar{} c \& d\_e \% \textbackslash{}input\{f\} \textasciicircum{}\textasciitilde{} "
        r"\#\$ -{}- \textless{}g\textgreater{} & \textbf{1 $\pm$ 2} \\"
    )
    name, figure = re.split(r"(?<!\\)\|", markup.markdown(sections).splitlines()[-1])[1:-1]
    assert re.sub(r"\\(.)", r"\1", name).strip() == text.replace("\n", " ") and figure == " **1 ± 2** "
    assert "](" not in name and not re.search(r"(?<!\\)[<_&]", name)
