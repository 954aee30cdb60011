"""Numbers without formulas: exact enumeration, and rigorous bounds."""
