"""The cases, a file per area. Each names its clause; the observed value stands on the left."""

import pytest

__all__: list[str] = []

pytest.register_assert_rewrite(f"{__name__}.gate")
