import os
import re
from contextlib import closing
from unittest.mock import patch
from uuid import uuid4

import pytest
from hypothesis import settings as hypothesis_settings

from irma_site import environment
from testbed import deployments
from testbed.shared_data import DATA

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis_settings.load_profile("seeded")

ALSO_SCALED = re.compile(r"^tests/coding/.*(privacy/|exports/|releases/|eras|black|screening|flagged|withdraw)")
"""The files that a plain `pytest --scaled` runs. The marker `also_scaled` adds others."""


def pytest_addoption(parser):
    parser.addoption("--scaled", action="store_true", help="run the `site` fixture on PostgreSQL with files in S3")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if not config.option.scaled:
        return
    are_named = config.args_source == pytest.Config.ArgsSource.ARGS
    chosen, others = [], []
    for item in items:
        is_wanted = are_named or ALSO_SCALED.match(item.nodeid.split("::")[0]) or item.get_closest_marker("also_scaled")
        can_run = "site" in item.fixturenames and not item.get_closest_marker("embedded_only")
        (chosen if is_wanted and can_run else others).append(item)
        item.add_marker("slow")
    config.hook.pytest_deselected(items=others)
    items[:] = chosen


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


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request, django_db_modify_db_settings):
    """With --scaled, each test process starts a PostgreSQL of its own."""
    if not request.config.option.scaled:
        yield
        return
    from django.conf import settings
    from django.db import connections

    with closing(deployments.Postgres("-c fsync=off")) as server:
        with patch.dict(os.environ, DATABASE_URL=server.new_database()):
            database = environment.database(settings.DATA_DIR)
        connections.settings["default"].update(connections.configure_settings({"default": database})["default"])
        connections["default"] = connections.create_connection("default")
        yield


@pytest.fixture(scope="session")
def django_db_keepdb(request):
    """Threads may still be connected at the end, and the whole server is removed anyway."""
    return request.config.option.scaled


@pytest.fixture(scope="session")
def file_store(tmp_path_factory):
    with closing(deployments.FileStore(tmp_path_factory.mktemp("s3"))) as store:
        yield store


@pytest.fixture
def site(request, transactional_db, settings, tmp_path):
    """An empty site in this process. With pytest-django's `live_server`, a browser can use it too."""
    from django.core.cache import cache

    from tests.sites import LocalSite

    settings.DATA_DIR = tmp_path / "data"
    (settings.DATA_DIR / "tmp").mkdir(parents=True)
    settings.FILE_UPLOAD_TEMP_DIR = settings.DATA_DIR / "tmp"
    storage = environment.file_storage(settings.DATA_DIR)
    if request.config.option.scaled:
        variables = request.getfixturevalue("file_store").environment
        with patch.dict(os.environ, IRMA_STORAGE_URL=f"s3://images/{uuid4().hex}"):
            storage = environment.file_storage(settings.DATA_DIR)
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL"):
            request.getfixturevalue("monkeypatch").setenv(name, variables[name])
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
