import shutil
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from coding import accounts, migrations
from coding.imaging.phantoms import CODES
from coding.ingest import batches
from coding.models import AuditEvent, Batch, Image, Source, User
from coding.operations import tables
from coding.operations.backing_up import back_up
from coding.operations.restoring import restore
from coding.privacy import erasing, screening
from coding.storage import files
from testbed.deployments import Api, program, wait_until
from tests.keeping import HAND, become_an_empty_site, irma, quietly, recode, release_of, stored, unwatched
from tests.sites import drawn


def every_row():
    models = (model for model in tables.models_of(apps) if model is not AuditEvent)
    return {model.__name__: list(model._base_manager.order_by("pk").values()) for model in models}


def during(title, action):
    """A stage at whose first start another connection does something."""
    actions = [action]

    def elsewhere():
        actions.pop()()
        connection.close()

    @contextmanager
    def stage(started):
        if started == title and actions:
            (thread := threading.Thread(target=elsewhere)).start()
            thread.join()
        yield quietly

    return stage


def test_a_restored_site_has_every_row_and_file_and_carries_on_where_it_was(site, tmp_path):
    first, *_ = site.add()
    recode(site, first, HAND)
    release_of()
    token = accounts.new_token(None, site.user("admin"))
    waiting = batches.open_batch(Batch.Origin.UPLOAD, None)
    waiting.readers.add(site.user("reader"))
    batches.add_upload(waiting, SimpleUploadedFile("new.png", drawn(50)[CODES[0]]))
    batches.close(waiting)
    stored("exports").mkdir()
    stored("exports/derived").write_text("derived")
    before, backup = every_row(), tmp_path / "backup"

    assert irma("backup", backup)[0] == 0
    assert {path.name for path in (backup / "files").iterdir()} == {"images", "incoming"}
    assert all(path.stat().st_mode & 0o077 == 0 for path in [backup, *backup.rglob("*")])
    subprocess.run([program("sha256sum"), "--check", "--quiet", "SHA256SUMS"], cwd=backup, check=True)
    become_an_empty_site()
    assert irma("restore", backup)[0] == 0

    assert every_row() == before
    assert accounts.user_with_token(token).username == "admin"
    site.work()
    assert Image.objects.count() == 4 and irma("verify") == (0, [])


@pytest.mark.parametrize("title", ["Copying files", "Copying the database"])
def test_erasures_blackouts_and_imports_during_a_backup_leave_it_whole(site, tmp_path, title):
    erased, blacked, _ = site.add()

    def meanwhile():
        erasing.erase_images(None, Image.objects.filter(pk=erased.pk))
        screening.black_out(site.user("reviewer"), blacked, [(0, 0, 0.5, 0.5)])
        site.add(CODES[:1])

    assert back_up(tmp_path / "backup", during(title, meanwhile))["damage"] == []
    assert not [path for path in (tmp_path / "backup").rglob("*") if path.stem in (erased.stem, blacked.stem)]
    become_an_empty_site()
    restore(tmp_path / "backup", unwatched)
    assert Image.objects.kept().count() == 3 and irma("verify") == (0, [])


def test_the_tables_are_of_one_moment_and_no_reader_waits(site, tmp_path):
    image, *_ = site.add()
    site.user("reviewer")
    before = every_row()
    back_up(tmp_path / "backup", during("Copying the database", lambda: recode(site, image, HAND)))
    assert Image.objects.get(pk=image.pk).code == HAND
    become_an_empty_site()
    restore(tmp_path / "backup", unwatched)
    assert every_row() == before


def test_an_interrupted_backup_is_not_taken_for_a_whole_one_and_nothing_else_is_overwritten(site, tmp_path):
    site.user("admin")

    def killed(title):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        back_up(tmp_path / "backup", killed)
    with pytest.raises(CommandError, match="never finished"):
        irma("restore", tmp_path / "backup")
    assert irma("backup", tmp_path / "backup")[0] == 0
    for folder, cause in {"backup": "never overwritten", ".": "not empty", "data/inside": "outside"}.items():
        with pytest.raises(CommandError, match=cause):
            irma("backup", tmp_path / folder)
    with pytest.raises(CommandError, match="not empty: it has users"):
        irma("restore", tmp_path / "backup")


def test_a_backup_of_a_damaged_site_says_so(site, tmp_path):
    lost, altered, _ = site.add()
    stored(files.name_of(lost.stem, "scan")).unlink()
    stored(files.name_of(altered.stem, "scan")).write_bytes(b"other")
    status, (label,) = irma("backup", tmp_path / "backup")
    faults = [f"The stored copy of image {lost.pk} is missing.", f"The stored copy of image {altered.pk} is altered."]
    assert (status, label["damage"]) == (1, faults)


def test_a_damaged_backup_restores_nothing_unless_asked_and_a_failed_restore_can_be_run_again(
    site, tmp_path, monkeypatch
):
    (image,) = site.add(CODES[:1])
    irma("backup", backup := tmp_path / "backup")
    become_an_empty_site()
    scan = backup / "files" / files.name_of(image.stem, "scan")
    for path in (backup / "tables/coding_image.jsonl", backup / "SHA256SUMS", backup / "backup.json", scan):
        whole = path.read_bytes()
        path.write_bytes(whole[:-9])
        with pytest.raises(CommandError, match="damaged"):
            irma("restore", backup)
        path.write_bytes(whole)
    load = tables.load

    def disk_full_at_the_sources(model, *rest):
        if model is Source:
            raise OSError(28, "No space left on device")
        load(model, *rest)

    with monkeypatch.context() as patch, pytest.raises(CommandError, match="No space"):
        patch.setattr(tables, "load", disk_full_at_the_sources)
        irma("restore", backup)
    assert not Image.objects.exists() and not User.objects.exists()
    scan.unlink()
    status, (label,) = irma("restore", backup, "--despite-damage")
    assert (status, len(label["left_out"]), Image.objects.get().code) == (1, 1, image.code)


LATER_MIGRATION = """
from django.db import migrations, models

class Migration(migrations.Migration):
    dependencies = [("coding", "%s")]
    operations = [
        migrations.RenameField("batch", "label", "title"),
        migrations.RunSQL("UPDATE coding_batch SET title = upper(title)", migrations.RunSQL.noop),
    ]
"""


def test_a_later_version_restores_an_older_backup_through_its_migrations(site, tmp_path, settings, monkeypatch):
    Batch.objects.create(label="spring")
    (label,) = irma("backup", tmp_path / "backup")[1]
    become_an_empty_site()
    later = shutil.copytree(Path(migrations.__file__).parent, tmp_path / "later_migrations")
    (later / "9999_later.py").write_text(LATER_MIGRATION % label["migration"])
    monkeypatch.syspath_prepend(tmp_path)
    settings.MIGRATION_MODULES = {"coding": "later_migrations"}
    try:
        irma("restore", tmp_path / "backup")
        with connection.cursor() as cursor:
            assert cursor.execute("SELECT title FROM coding_batch").fetchall() == [("SPRING",)]
    finally:
        call_command("migrate", "coding", label["migration"], verbosity=0)


def test_every_migration_can_be_taken_back_as_restoring_an_older_backup_needs():
    ours = [migration for (app, _), migration in MigrationLoader(None).disk_migrations.items() if app == "coding"]
    assert ours and all(operation.reversible for migration in ours for operation in migration.operations)


def test_a_newer_versions_backup_is_refused(site, tmp_path):
    (label,) = irma("backup", tmp_path / "backup")[1]
    path = tmp_path / "backup/backup.json"
    path.write_text(path.read_text().replace(label["migration"], "9999_later"))
    with pytest.raises(CommandError, match="newer version"):
        irma("restore", tmp_path / "backup")


@pytest.mark.slow
def test_a_site_moves_from_sqlite_to_postgresql_and_is_backed_up_there_while_it_imports(site, scaled, tmp_path):
    image, *_ = site.add()
    release = release_of()
    token = accounts.new_token(None, site.user("admin"))
    irma("export", tmp_path / "before.csv", "--identified")
    irma("backup", tmp_path / "from-sqlite")

    scaled.run("restore", tmp_path / "from-sqlite")
    api = Api(scaled.serve().url, token)
    assert api.get("exports/table/?identified=true").content == (tmp_path / "before.csv").read_bytes()
    assert api.put(f"images/{image.pk}/code/", json={"code": HAND, "replaces": image.code}).ok
    cut = api.post("releases/", json={"name": "two"}).headers["Location"]
    second = wait_until(lambda: api.get(cut).json()["result"])["release"]
    assert api.get(f"releases/{release.pk}/compare/{second}/").json()["counts"]["recoded"] == 1
    uploads = [("file", (f"{code}.png", drawn(60)[code])) for code in CODES[:6]]
    api.post("batches/", files=uploads).raise_for_status()
    backing_up = scaled.start("backup", tmp_path / "from-postgresql")
    scaled.run("verify")
    assert backing_up.wait() == 0, scaled.log.read_text()

    become_an_empty_site()
    irma("restore", tmp_path / "from-postgresql")
    site.work()
    assert Image.objects.count() == 9 and Image.objects.get(pk=image.pk).code == HAND
    assert irma("verify") == (0, [])


@pytest.mark.slow
def test_a_running_embedded_site_is_restored_into_and_backed_up(site, embedded, tmp_path):
    image, *_ = site.add()
    token = accounts.new_token(None, site.user("admin"))
    irma("backup", tmp_path / "first")
    api = Api(embedded.serve().url, token)
    embedded.run("restore", tmp_path / "first")
    assert len(api.get(f"images/{image.pk}/similar/").json()["neighbours"]) == 2
    api.post("batches/", files=[("file", (f"{c}.png", drawn(60)[c])) for c in CODES[:6]]).raise_for_status()
    embedded.run("backup", tmp_path / "second")

    become_an_empty_site()
    irma("restore", tmp_path / "second")
    site.work()
    assert Image.objects.count() == 9 and irma("verify") == (0, [])


def test_a_restore_drops_what_a_lost_database_had_derived(site, tmp_path):
    site.add(CODES[:1])
    irma("backup", tmp_path / "backup")
    stored("index").mkdir()
    stored("index/of-a-later-day").write_text("derived")
    call_command("flush", interactive=False, verbosity=0)
    assert irma("restore", tmp_path / "backup")[0] == 0
    assert list(files.names_in("index")) == []
