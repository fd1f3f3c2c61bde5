import json

import pytest

from compatibility.record import RECORDS


@pytest.fixture(params=sorted(RECORDS.iterdir()), ids=lambda path: path.name)
def record(request):
    """The directory in which one release wrote itself down."""
    return request.param


@pytest.fixture
def recorded(record):
    return lambda name: json.loads((record / f"{name}.json").read_bytes())
