"""Results as a document: LaTeX, HTML and Markdown, with tables and figures.

`sections`, `errata` and `figures` make `blocks`, which `render` lays out through templates; `grids`
reads the values at which tables and figures are computed. The `typesetter` prints a formula with
`latex`, `arithmetic` and `notation`, and fits it with `measure`, `lines` and `columns`. `escape`
keeps a user's text as text, and `mathml` converts formulas for browsers.
"""
