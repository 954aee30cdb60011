"""From a question to a result. Each method says whether it applies, and why not."""
