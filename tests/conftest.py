import pytest
from hypothesis import settings

from tests.shared_data import DATA

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not DATA.is_dir():
        pytest.skip("the evaluation data is not in ../shared/data")
