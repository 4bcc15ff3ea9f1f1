import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("BENCHBUILDER_DATA"):
        pytest.skip("BENCHBUILDER_DATA is unset")
    return Path(os.environ["BENCHBUILDER_DATA"])
