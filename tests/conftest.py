from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import crc_fast as cf

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def trial():
    return cf.datasets.colon_trial()


@pytest.fixture(scope="session")
def shared():
    """Find a reference file that lies beside the project, or skip the test."""

    def find(name):
        path = Path(__file__).parents[2] / "shared" / name
        if not path.exists():
            pytest.skip(f"{name} is not beside the project")
        return path

    return find
