"""Text to expressions and back, and the derivation file. Nothing a user writes runs as code."""
