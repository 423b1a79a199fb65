import os
from contextlib import closing

import pytest
from hypothesis import settings as hypothesis_settings

from tests import deployments
from tests.shared_data import DATA

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis_settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not DATA.is_dir():
        pytest.skip("the evaluation data is not in ../shared/data")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A missing program skips the test, except in CI."""
    report = yield
    if call.excinfo and call.excinfo.errisinstance(deployments.Missing) and not os.environ.get("CI"):
        report.outcome, report.longrepr = "skipped", (str(item.path), item.location[1], str(call.excinfo.value))
    return report


@pytest.fixture
def site(transactional_db, settings, tmp_path):
    """An empty site in this process. With pytest-django's `live_server`, a browser can use it too."""
    from django.core.cache import cache

    from tests.sites import LocalSite

    settings.DATA_DIR = tmp_path / "data"
    (settings.DATA_DIR / "tmp").mkdir(parents=True)
    storage = {**settings.STORAGES["default"], "OPTIONS": {"location": settings.DATA_DIR / "files"}}
    settings.STORAGES = {**settings.STORAGES, "default": storage}
    cache.clear()
    return LocalSite()


@pytest.fixture(scope="session")
def postgres():
    with closing(deployments.Postgres()) as server:
        yield server


@pytest.fixture
def redis():
    with closing(deployments.Redis()) as server:
        yield server


@pytest.fixture
def embedded(tmp_path):
    with closing(deployments.Deployment(tmp_path / "embedded")) as deployment:
        yield deployment


@pytest.fixture
def scaled(tmp_path, postgres, redis):
    services = {"DATABASE_URL": postgres.new_database(), "CELERY_BROKER_URL": redis.url}
    with closing(deployments.Deployment(tmp_path / "scaled", **services)) as deployment:
        yield deployment


@pytest.fixture(params=["embedded", "scaled"])
def deployment(request):
    """Each deployment in turn, as real processes. Nothing is started yet."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def browser():
    with deployments.chromium() as started:
        yield started


@pytest.fixture
def open_page(browser):
    """`open_page(url, name)` signs in. The test fails if any of its pages logged an error."""
    pages = []

    def opened(url, name, **options):
        pages.append(deployments.signed_in_page(browser, url, name, **options))
        return pages[-1]

    yield opened
    for page in pages:
        page.context.close()
    assert [problem for page in pages for problem in page.problems] == []
