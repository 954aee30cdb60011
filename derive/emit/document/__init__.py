"""Results as a document: LaTeX, HTML and Markdown, with tables and figures."""
