"""What LaTeX and its common packages provide, as far as it bears on a paper's own commands."""

import re

from derive.language.names import GREEK


def _commands(names: str) -> frozenset[str]:
    return frozenset(f"\\{name}" for name in names.split())


# Those whose braces are groups, so that a definition inside them ends with them.
GROUPING = _commands(
    """textbf textit textrm textsf texttt textsc textsl textup textnormal emph underline mbox hbox
    vbox fbox makebox parbox resizebox scalebox text footnote footnotetext caption title author date
    thanks section subsection subsubsection paragraph chapter item label ref eqref cite par noindent
    indent maketitle centering newpage clearpage newline smallskip medskip bigskip vspace hspace
    relax tiny scriptsize footnotesize small normalsize large Large bf it em rm color textcolor
    center appendix tableofcontents pagestyle quad qquad left right frac sqrt mathbf mathrm"""
)
# Names that are taken in every document, and that an author might choose too.
TAKEN = _commands(" ".join(filter(str.islower, GREEK.values())).replace("omicron", "")) | _commands(
    """Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega varepsilon vartheta varpi
    varrho varsigma varphi ell hbar imath jmath wp Re Im aleph partial nabla infty prime
    a b c d H i j k l L o O P r S t u v aa AA ae AE oe OE ss SS dh DH dj DJ ng NG th TH ij IJ
    sb sp dp ht wd cr do fi if or lq rq dag ddag
    arccos arcsin arctan arg cos cosh cot coth csc deg det dim exp gcd hom inf ker lg lim liminf
    limsup ln log max min Pr sec sin sinh sup tan tanh bmod pmod sum prod int oint
    le leq ge geq ne neq ll gg sim simeq approx cong equiv doteq propto in ni notin subset
    to gets mapsto iff mid perp parallel top bot pm mp times div cdot ast star circ bullet cap
    cup vee wedge land lor neg lnot not forall exists emptyset setminus angle triangle
    dots ldots cdots vdots vert Vert langle rangle lfloor rfloor lceil rceil lbrace rbrace
    bar hat tilde vec dot ddot check breve acute grave overline widehat widetilde over choose
    root surd big Big bigg Bigg middle limits matrix pmatrix cases stackrel underbrace overbrace
    value time day month year count number index line rule box skip span mark mag loop repeat
    space empty null strut vector circle put list stop end begin input output fam font
    char copy lower raise kern penalty tolerance above accent displaystyle stretch fill"""
)
# Names that the class or one of the familiar packages may have taken.
OFTEN_TAKEN = GROUPING | _commands(
    """binom dbinom tbinom dfrac tfrac cfrac lvert rvert lVert rVert mod pod implies impliedby iint
    overset underset boxed tag operatorname mathbb mathfrak boldsymbol bm leqslant geqslant leqq
    geqq triangleq coloneqq eqqcolon square Box Diamond varnothing varkappa digamma eth mho
    therefore because complement nicefrac proof qed url href split gather align sc sf sl tt cal mit
    bigl bigr Bigl Bigr biggl biggr Biggl Biggr textstyle nolimits dotsb dotsc rightarrow Rightarrow
    mathit mathsf mathcal mathop ensuremath intertext phantom qedhere"""
)
# They define no commands of the kind that authors define for their formulas.
FAMILIAR = frozenset(
    [
        "article",
        "report",
        "book",
        "amsart",
        "amsmath",
        "amssymb",
        "amsfonts",
        "amsthm",
        "amstext",
        "amsbsy",
        "amsopn",
        "mathtools",
        "bm",
        "bbm",
        "dsfont",
        "mathrsfs",
        "latexsym",
        "nicefrac",
        "inputenc",
        "fontenc",
        "lmodern",
        "times",
        "geometry",
        "fullpage",
        "graphicx",
        "graphics",
        "color",
        "xcolor",
        "hyperref",
        "url",
        "cleveref",
        "natbib",
        "cite",
        "booktabs",
        "array",
        "multirow",
        "tabularx",
        "caption",
        "subcaption",
        "float",
        "enumitem",
        "enumerate",
        "microtype",
        "setspace",
        "xspace",
        "ifthen",
        "etoolbox",
        "xparse",
        "verbatim",
        "comment",
        "tikz",
        "algorithm",
        "algorithmic",
        "algorithmicx",
        "algpseudocode",
        "wrapfig",
        "babel",
        "biblatex",
        "csquotes",
        "lipsum",
        "pgfplots",
        "xr",
        "todonotes",
        "subfig",
        "listings",
        "fancyvrb",
        "fancyhdr",
        "authblk",
        "lineno",
        "import",
        "subfiles",
    ]
)
# Files of a TeX installation that papers `\input`.
INSTALLED = frozenset({"glyphtounicode", "epsf", "xy", "xypic", "pdfcolor", "amssym", "amssym.def"})
# They lay a document out, so a class or a package may redefine them without changing a formula.
STRUCTURE = _commands(
    r"begin end label tag nonumber notag ref eqref par input include usepackage \ "
)
KNOWN = TAKEN | OFTEN_TAKEN | STRUCTURE
DISPLAYS = re.compile(
    r"(equation|(fl)?align(at)?|gather|multline|(IEEE)?eqnarray|dmath|displaymath)\*?"
)
ALIGNMENTS = re.compile("align|gather|multline|array|tabular|longtable|split|cases|matrix")
VERBATIM = frozenset(
    [
        "verbatim",
        "verbatim*",
        "Verbatim",
        "Verbatim*",
        "BVerbatim",
        "lstlisting",
        "minted",
        "comment",
        "filecontents",
        "filecontents*",
    ]
)
CONDITIONALS = _commands(
    """if ifcat ifx ifnum ifdim ifodd ifcase iftrue iffalse ifdefined ifcsname ifmmode ifhmode
    ifvmode ifinner ifvoid ifhbox ifvbox ifeof"""
)
