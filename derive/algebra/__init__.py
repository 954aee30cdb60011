"""Exact mathematics on expressions. Nothing here knows about models."""
