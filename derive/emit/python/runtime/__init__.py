"""The helpers that generated modules contain. A module gets only the definitions that it uses.

They are copied as text, so they import nothing of derive but each other, and each has a leading
underscore to keep it apart from users' names.
"""
