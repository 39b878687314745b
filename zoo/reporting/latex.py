"""The tables as LaTeX that needs no package. The file compiles on its own, and can also be `\\input` into a paper."""

import unicodedata
from collections.abc import Sequence

from zoo.reporting.experiments import Comparison
from zoo.reporting.tables import cell_parts, footnotes, published_cell

_SPECIAL = {
    **{mark: f"\\{mark}" for mark in "#$%&{}"},
    "_": r"\_\allowbreak{}",
    "=": r"=\allowbreak{}",
    "/": r"/\allowbreak{}",
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the end of a row, these would be read as its option.
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
}
# LaTeX makes \@nodocument harmless at \begin{document}, which tells whether a document is already open.
_OPENING = r"""\makeatletter
\ifx\@nodocument\relax
  \def\zoobegin{}\def\zooend{}
\else
  \def\zoobegin{\documentclass{article}\textwidth=18cm\oddsidemargin=-1cm\begin{document}}\def\zooend{\end{document}}
\fi
\makeatother
\zoobegin"""
_SIGNIFICANT = 0.05


def escaped(text: str) -> str:
    """Plain pdflatex has no glyphs for other scripts, so their letters are given by code point."""
    letters = (
        letter for letter in unicodedata.normalize("NFKD", " ".join(text.split())) if not unicodedata.combining(letter)
    )
    return "".join(
        _SPECIAL.get(letter) or (letter if " " <= letter <= "~" else f"U+{ord(letter):04X}") for letter in letters
    )


def as_latex(comparisons: Sequence[Comparison]) -> str:
    return "\n\n".join([_OPENING, *map(_table, comparisons), "\\zooend"]) + "\n"


def _table(comparison: Comparison) -> str:
    shown = comparison.dataset.shown
    lines = [" & ".join(["variant", "runs", *map(escaped, shown)]) + r" \\ \hline"]
    for row in comparison.rows:
        cells = [rf"\raggedright {escaped(row.label)}", str(len(row.runs))]
        for name in shown:
            estimate = comparison.estimate(row, name)
            mean, *rest = map(escaped, cell_parts(estimate) or [""])
            if estimate and estimate.p_value is not None and estimate.p_value < _SIGNIFICANT:
                mean += "$^{*}$"
            stacked = r" \\ ".join([mean, *(rf"\scriptsize {part}" for part in rest)])
            cells.append(rf"\begin{{tabular}}[t]{{@{{}}c@{{}}}}{stacked}\end{{tabular}}")
        lines.append(" & ".join(cells) + r" \\")
    data = "; ".join(dict.fromkeys(row.data for row in comparison.rows))
    published = published_cell(comparison, comparison.rows[0])
    notes = [f"{comparison.title}. Data: {data}.", *([f"Published: {published}."] if published else [])]
    caption = escaped(" ".join([*notes, *footnotes([comparison])])) + rf" $^{{*}}$ marks $p < {_SIGNIFICANT}$."
    return "\n".join(
        [
            r"\begin{table*}[t]\centering\small",
            rf"\begin{{tabular}}{{p{{3.5cm}}c{'c' * len(shown)}}}\hline",
            *lines,
            r"\hline\end{tabular}",
            rf"\caption{{{caption}}}",
            r"\end{table*}",
        ]
    )
