"""The frozen model, its one-step operator and its structure."""
