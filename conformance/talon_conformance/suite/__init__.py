"""The cases, a file per area. Each names its clause; the observed value stands on the left."""

import pytest

pytest.register_assert_rewrite(f"{__name__}.gate")
