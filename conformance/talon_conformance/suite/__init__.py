"""The cases. Those of the clause `AREA.NAME` are all in one file of the folder `AREA`.

Each case names its clause. In a comparison, the observed value stands on the left.
"""

import pkgutil

import pytest

__all__: list[str] = []

# So that an `assert` in a helper shows its values too.
pytest.register_assert_rewrite(*(it.name for it in pkgutil.iter_modules(__path__, f"{__name__}.")))
pytest.register_assert_rewrite("talon_conformance.examples")
