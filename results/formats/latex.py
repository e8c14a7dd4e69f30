"""Tables for LaTeX: a float to \\input, and a document that holds many."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from medcycle.results.formats.layout import DASH, TICK, Grid, Printed, lay_out
from medcycle.results.tables.measurements import set_name
from medcycle.results.tables.table import Table

PACKAGES = r"\usepackage{booktabs,amssymb,graphicx}"
LINES_A_PAGE = 44
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi"
_GREEK += " o pi rho varsigma sigma tau upsilon phi chi psi omega"
_SPECIAL = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    **{'"': r"\texttt{\char34}", "`": r"{`}", "“": "``", "”": "''", "\N{EM DASH}": "---"},
    **{"\N{LEFT SINGLE QUOTATION MARK}": "{`}", "\N{RIGHT SINGLE QUOTATION MARK}": "'"},
    # At the start of a row, the line break before it would take these as its own arguments.
    **{"[": "{[}", "]": "{]}", "*": "{*}"},
    "-": "-{}",  # before another, with which it would form a dash
    **{TICK: r"\checkmark{}", "✗": r"$\times$", DASH: "--", "±": r"$\pm$", "²": "$^2$"},
    **{
        chr(ord("\N{GREEK SMALL LETTER ALPHA}") + i): f"$\\{name}$" if name != "o" else name
        for i, name in enumerate(_GREEK.split())
    },
}
_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"  # those that every LaTeX font has


def escaped(text: str) -> str:
    """Text that any LaTeX sets as it reads. What pdfLaTeX has no letter for is given by number."""
    line = unicodedata.normalize("NFC", " ".join(text.split()))
    return re.sub(r"[^A-Za-z0-9 .,-]|-(?=-)", lambda match: _character(match[0]), line)


def _character(character: str) -> str:
    if character in _SPECIAL:
        return _SPECIAL[character]
    base, *accents = list(unicodedata.normalize("NFD", character))
    accented = ord(character) < 0x180 and len(accents) == 1 and accents[0] in _ACCENTS
    if " " <= character <= "~" or character in "ßæÆøØ" or (accented and base.isascii()):
        return character
    return f"{{[}}U+{ord(character):04X}{{]}}"


def latex(table: Table) -> str:
    """A table too long for a page goes on in further floats."""
    layout = lay_out(table)
    lines = [
        f"% Needs {PACKAGES}",
        *(
            f"% {name}: {' '.join(text.split())}"
            for name, text in (("Sweep", table.sweep), ("Signature", table.signature))
            if text
        ),
    ]
    notes = [
        *layout.notes,
        *(
            f"{v.claim}, on {set_name(v.test_set)}: {v.verdict} ({v.evidence})."
            for v in table.verdicts
        ),
    ]
    pages = list(_pages(layout))
    label = re.sub(r"[^A-Za-z0-9_.]", "-", table.stem.rpartition("/")[2])
    for number, body in enumerate(pages, 1):
        caption = rf"\textbf{{{escaped(table.title)}.}} {escaped(layout.caption)}"
        lines += [
            *([r"\clearpage"] if number > 1 else []),
            r"\begin{table}[htbp]",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{'c' if table.name_heading is None else 'l'}"
            + "c" * (len(layout.headings) - 1)
            + "}",
            r"\toprule",
            *_head(layout),
            *body,
            r"\bottomrule",
            r"\end{tabular}}",
        ]
        if number == 1:
            # The short form keeps LaTeX from writing the whole caption to its list of tables.
            lines += [
                rf"\caption[{escaped(table.title)}]{{\small {caption}}}",
                rf"\label{{tab:{label}}}",
            ]
        if number == len(pages) and notes:
            lines += [
                r"\smallskip\footnotesize\raggedright",
                *(rf"{escaped(n)}\par" for n in notes),
            ]
        lines.append(r"\end{table}")
    return "\n".join(lines) + "\n"


def document(tables: Sequence[Table]) -> str:
    """Stands alone, so that it compiles wherever it is copied."""
    head = [r"\documentclass{article}", r"\usepackage[margin=15mm]{geometry}", PACKAGES]
    body = "".join(latex(table) + "\\clearpage\n" for table in tables)
    return "\n".join([*head, r"\begin{document}", body + r"\end{document}"]) + "\n"


def _head(layout: Grid) -> list[str]:
    rules, column = [], 1
    for group in layout.groups:
        rules += [rf"\cmidrule(lr){{{column}-{column + group.span - 1}}}"] if group.text else []
        column += group.span
    groups = [rf"\multicolumn{{{g.span}}}{{c}}{{{escaped(g.text)}}}" for g in layout.groups]
    headings = [
        rf"$L_{{{match[1]}}}$" if (match := re.fullmatch("L_([a-z]+)", h.text)) else escaped(h.text)
        for h in layout.headings
    ]
    return [_row(groups), "".join(rules), _row(headings)]


def _pages(layout: Grid) -> Iterator[list[str]]:
    page: list[str] = []
    for section in layout.sections:
        for i, line in enumerate(section):
            if len(page) >= LINES_A_PAGE:
                yield page
                page = []
            page += [r"\midrule"] if i == 0 or not page else []
            page.append(_row([_spanning(entry, _entry(entry)) for entry in line]))
            if any(entry.interval for entry in line):
                page[-1] += "[-3pt]"
                page.append(_row([_spanning(entry, _small(entry.interval)) for entry in line]))
    yield page


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _spanning(entry: Printed, text: str) -> str:
    return text if entry.span == 1 else rf"\multicolumn{{{entry.span}}}{{l}}{{{text}}}"


def _entry(entry: Printed) -> str:
    text = re.sub("^-", "$-$", entry.text) if entry.number else escaped(entry.text)
    if entry.bold:
        text = rf"\textbf{{{text}}}"
    if entry.underlined:
        text = rf"\underline{{{text}}}"
    return text + "$^*$" * entry.separated + _small(entry.spread and rf"\,$\pm$\,{entry.spread}")


def _small(figures: str) -> str:
    return rf"{{\scriptsize {figures.replace('-', '$-$')}}}" if figures else ""
