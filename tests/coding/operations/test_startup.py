import psycopg2
import pytest

from coding.operations.startup import clear_leftovers
from coding.storage.scratch import HOST, scratch_folder

pytestmark = pytest.mark.slow


def refusal_of(deployment):
    stopped = deployment.run("verify", check=False)
    (line,) = stopped.stderr.splitlines()
    assert stopped.returncode == 1
    return line


def test_a_damaged_database_file_is_named(embedded):
    embedded.data.mkdir()
    (embedded.data / "irma.sqlite3").write_bytes(b"damaged" * 1000)
    assert "irma.sqlite3; if the file is damaged, restore a backup" in refusal_of(embedded)


def test_a_postgresql_database_that_will_not_do_stops_the_start(embedded, postgres):
    url = postgres.new_database()
    connection = psycopg2.connect(url)
    connection.autocommit = True
    for statement in ("CREATE USER guest", "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0"):
        connection.cursor().execute(statement)
    connection.cursor().execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    connection.close()
    for given, cause in {
        url.replace("irma@", "guest@"): "permission denied",
        f"{url.rpartition('/')[0]}/latin": "is in LATIN1",
        f"{url}?tls=on": 'option "tls"',
    }.items():
        embedded.environment["DATABASE_URL"] = given
        assert cause in refusal_of(embedded)


def test_a_new_process_clears_what_a_killed_one_left_even_under_its_own_id(site):
    dead = scratch_folder().with_name(f"{2**22 + 1}@{HOST}")
    dead.mkdir()
    for folder in (dead, scratch_folder()):
        (folder / "upload").write_text("Zebrowood")
    clear_leftovers()
    assert not any(dead.parent.iterdir())
