"""``preview.tex``: the methods, main figures and main tables in one document with the measures of the ACL style."""

from collections.abc import Sequence

from discourse_probe.exhibits.latex import escaped, fits_column, fits_float, is_latin
from discourse_probe.exhibits.sheets import Sheet
from discourse_probe.grouping import grouped
from discourse_probe.reporting.page import FIRST_IN_VIEW, FOLDED, Exhibit

_FLOATS_AT_ONCE = 12
_OPENING = r"""% Compile it in this folder: run pdflatex, then bibtex, then pdflatex twice more.
% Copy the floats that you want into your paper.
\documentclass[11pt,a4paper,twocolumn]{article}
\usepackage[margin=2.5cm,columnsep=0.6cm]{geometry}
\usepackage[T1]{fontenc}
\usepackage{times,booktabs,graphicx,url}
\usepackage[font=small]{caption}
\usepackage[round]{natbib}
\setlength{\emergencystretch}{4em}
\begin{document}
\section*{Methods}
"""


def preview_of(exhibits: Sequence[Exhibit], methods: str, references: str) -> str:
    """``methods`` and ``references`` are the names of those files."""
    lines = [f"\\input{{{methods}}}", ""]
    main = []
    for section, section_exhibits in grouped(exhibits, lambda exhibit: exhibit.item.section).items():
        if section not in FOLDED:
            main += section_exhibits[:1] if section in FIRST_IN_VIEW else section_exhibits
    for number, exhibit in enumerate(main, 1):
        lines += [*_float(exhibit), *([r"\clearpage"] if number % _FLOATS_AT_ONCE == 0 else []), ""]
    bibliography = f"\\bibliography{{{references.removesuffix('.bib')}}}"
    lines += [r"\bibliographystyle{plainnat}", bibliography, r"\end{document}"]
    return _OPENING + "".join(f"{line}\n" for line in lines)


def _float(exhibit: Exhibit) -> list[str]:
    item = exhibit.item
    [name] = [name for name in exhibit.files if name.endswith((".pdf", ".tex"))]
    if isinstance(item, Sheet):
        if not fits_float(item):
            return [f"% Too long for a float: {name}"]
        if item.is_quoting or not is_latin(exhibit.files[name].decode()):
            return [f"% It may have letters that pdfLaTeX cannot set: {name}"]
        kind, body = "table" if fits_column(item) else "table*", f"\\input{{{name}}}"
    else:
        kind, body = "figure" if exhibit.fits_column else "figure*", f"\\includegraphics{{{name}}}"
    caption = escaped(f"{item.section}. {item.whole_caption}")
    text = "".join(letter if is_latin(letter) else "?" for letter in caption)
    return [f"\\begin{{{kind}}}[tp]", r"\centering", body, f"\\caption{{{text}}}", f"\\end{{{kind}}}"]
