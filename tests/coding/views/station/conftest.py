import pytest

from tests.station import Station


@pytest.fixture
def sit_down(site, live_server, open_page):
    """Opens the coding screen. Pages are left before the database is, so that no request meets it half emptied."""
    pages = []

    def opened(query="order=arrival", name="reader", prepare=None, **options):
        site.user("reader", name)
        pages.append(page := open_page(live_server.url, name, **options))
        if prepare:
            prepare(page)
        return Station(page, query)

    yield opened
    for page in pages:
        page.unroute_all(behavior="ignoreErrors")
        page.goto("about:blank")
