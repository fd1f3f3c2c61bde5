"""Names in the files that hosts save under coverage.py."""

AT_IMPORT = "(import)"
"""The context of the lines that run before any host does."""
UNSEEN = "unseen"
"""How the files are called that name a context in which the target started a Python."""
