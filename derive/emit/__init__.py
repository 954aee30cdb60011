"""From results to Python, LaTeX and HTML."""
