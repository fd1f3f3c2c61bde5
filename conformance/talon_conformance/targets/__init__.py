"""From what a user names with `--target` to an interpreter that can import it."""

__all__: list[str] = []
