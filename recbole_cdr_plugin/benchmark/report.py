"""`write_report`: a benchmark's folder in, one page and its figures out."""

from base64 import b64encode
from html import escape
from pathlib import Path
from string import Template

import pandas as pd

from recbole_cdr_plugin.benchmark.markup import html_table, spreadsheet_csv
from recbole_cdr_plugin.benchmark.results import Results
from recbole_cdr_plugin.benchmark.tables import Table
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.extras import require
from recbole_cdr_plugin.core.files import write_text

PAGE, FIGURES, ATTENTION = "report.html", "figures", "attention.csv"
FIRST_SECTIONS = (
    "Cells without a result",
    "Beside the published figures",
    "Overview",
    "Accuracy",
    "Comparisons",
    "Breakdowns",
)


def write_report(folder: str | Path, output_dir: str | Path | None = None) -> Path:
    """Write report.html, which needs no other file, and each figure as PDF and SVG. Returns the page."""
    require("matplotlib", "report")
    from recbole_cdr_plugin.benchmark import plots
    from recbole_cdr_plugin.benchmark.pictures import attention_of, pictures_of, samples_of

    results = Results(folder)
    if not results.records:
        raise DataError(f"No cell has finished in {results.folder}.")
    output = Path(output_dir).expanduser() if output_dir else results.folder
    parts = {s.title: [f"<p>{escape(s.note)}</p>", *map(html_table, s.tables)] for s in results.sections}
    with plots.drawing():
        for picture in pictures_of(results):
            image = plots.save(picture.figure, output / FIGURES / picture.name)
            parts.setdefault(picture.section, []).append(_figure(image, picture.caption))
    attention = pd.concat(map(attention_of, samples_of(results)))
    if len(attention):
        write_text(output / FIGURES / ATTENTION, spreadsheet_csv(attention))
        parts["Attention"].append(_attention_table(attention))
    write_text(output / PAGE, _page(results, parts))
    return output / PAGE


def _figure(svg: bytes, caption: str) -> str:
    image = f'<img alt="{escape(caption)}" src="data:image/svg+xml;base64,{b64encode(svg).decode()}">'
    return f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"


def _attention_table(attention: pd.DataFrame) -> str:
    columns = ["task", "user_id", "item_id", "title", "weight"]
    rows = [[*texts, f"{weight:.4f}"] for *texts, weight in attention[columns].itertuples(index=False)]
    table = html_table(Table("", columns, rows, (0, 1, 2, 3)))
    return f"<details><summary>The weights, with whole ids and titles</summary>{table}</details>"


def _page(results: Results, parts: dict[str, list[str]]) -> str:
    titles = [title for title in dict.fromkeys([*FIRST_SECTIONS, *parts]) if title in parts]
    manifest = results.manifest
    versions = ", ".join(f"{name} {version}" for name, version in manifest.versions.items())
    devices = ", ".join(sorted(set(results.cells["device"])))
    return Template(Path(__file__).with_name("page.html").read_text("utf-8")).substitute(
        title=escape(manifest.name),
        about=escape(f"{len(results.records)} of {len(manifest.keys)} cells, run on {devices}. {versions}."),
        links="".join(f'<a href="#part{place}">{title}</a>' for place, title in enumerate(titles)),
        body="\n".join(
            f'<h2 id="part{place}">{title}</h2>\n' + "\n".join(parts[title])
            for place, title in enumerate(titles)
        ),
    )
