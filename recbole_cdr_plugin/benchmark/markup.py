"""Tables as terminal text, Markdown, LaTeX, HTML and CSV. In each, a user's text is never read as code."""

import html
import re
from collections.abc import Callable, Iterable
from textwrap import fill

import pandas as pd

from recbole_cdr_plugin.benchmark.tables import Section, Table

LATEX_SPELLINGS = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{sign: "{" + sign + "}" for sign in "[]*"},  # at the start of a row they would belong to \\
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
}
MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# What a spreadsheet could take for a formula, a number, a date or a truth value.
NOT_PLAIN_TEXT = re.compile(rf"[\W\d]|(true|false)$|({MONTHS})[a-z]*\W*\d", re.IGNORECASE)


def one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def _cells(table: Table, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    """The header and the rows. `bold` has a %s for the text of a best figure."""
    return [
        [(bold if (i, j) in table.best else "%s") % escape(one_line(text)) for j, text in enumerate(row)]
        for i, row in enumerate([table.header, *table.rows], -1)
    ]


def _by_alignment(table: Table, left: str, right: str) -> list[str]:
    return [left if column in table.text_columns else right for column in range(len(table.header))]


def _blocks(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def terminal(sections: list[Section]) -> str:
    def lines(table: Table) -> str:
        cells = _cells(table, str, "%s")
        widths = [max(map(len, column)) for column in zip(*cells)]
        forms = [f"{side}{width}" for side, width in zip(_by_alignment(table, "<", ">"), widths)]
        rows = ["  ".join(map(format, row, forms)).rstrip() for row in cells]
        return "\n".join(filter(None, [one_line(table.title), *rows]))

    return _blocks(b for s in sections for b in (fill(f"{s.title}. {s.note}", 110), *map(lines, s.tables)))


def _markdown_text(text: str) -> str:
    # Brackets make a link only before a parenthesis, and intervals read better without backslashes.
    return re.sub(r"[\\`*_|<>&#$~]|(?<=\])\(", r"\\\g<0>", one_line(text))


def markdown(sections: list[Section]) -> str:
    def lines(table: Table) -> str:
        header, *rows = _cells(table, _markdown_text, "**%s**")
        body = "\n".join(f"| {' | '.join(r)} |" for r in (header, _by_alignment(table, "---", "--:"), *rows))
        return f"### {_markdown_text(table.title)}\n\n{body}" if table.title else body

    return _blocks(
        b for s in sections for b in (f"## {s.title}", _markdown_text(s.note), *map(lines, s.tables))
    )


def latex_text(text: str) -> str:
    spelt = "".join(LATEX_SPELLINGS.get(sign, sign) for sign in one_line(text))
    return re.sub(r"-(?=-)|'(?=')", r"\g<0>{}", spelt)  # or they would join into dashes and quotes


def latex(sections: list[Section]) -> str:
    def lines(section: Section, table: Table, number: int) -> str:
        header, *rows = (" & ".join(row) + r" \\" for row in _cells(table, latex_text, r"\textbf{%s}"))
        caption = latex_text(f"{table.title or section.title}. {section.note}")
        label = section.title.split()[0].lower()
        columns = "".join(_by_alignment(table, "l", "r"))
        return "\n".join(
            [
                rf"\begin{{table*}}\centering\caption{{{caption}}}\label{{tab:{label}-{number}}}",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{{columns}}}",
                *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
                r"\end{tabular}}",
                r"\end{table*}",
            ]
        )

    tables = (lines(section, table, n) for section in sections for n, table in enumerate(section.tables, 1))
    return _blocks([r"% Needs \usepackage{booktabs,graphicx}.", *tables])


def html_table(table: Table) -> str:
    header, *rows = _cells(table, html.escape, "<b>%s</b>")
    classes = _by_alignment(table, ' class="text"', "")

    def line(tag: str, row: list[str]) -> str:
        return (
            "<tr>" + "".join(f"<{tag}{kind}>{text}</{tag}>" for kind, text in zip(classes, row)) + "</tr>\n"
        )

    caption = f"<caption>{html.escape(table.title)}</caption>" if table.title else ""
    body = "".join(line("td", row) for row in rows)
    return f'<div class="wide"><table>{caption}<thead>{line("th", header)}</thead>{body}</table></div>'


def spreadsheet_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would not keep as it is gets an apostrophe. The first mark says UTF-8."""
    guarded = frame.map(lambda v: f"'{v}" if isinstance(v, str) and NOT_PLAIN_TEXT.match(v) else v)
    # A lone carriage return would end the row, since only line feeds make the writer quote.
    guarded = guarded.map(lambda v: one_line(v) if isinstance(v, str) else v)
    return "\ufeff" + guarded.to_csv(index=False, float_format="%.6g", lineterminator="\n")
