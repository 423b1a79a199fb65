import csv
import json
import stat
import subprocess
import sys
import zipfile

import psutil
import pytest
import requests
from django.core.management import get_commands

from coding.imaging.phantoms import CODES
from irma_site.command import HELP
from testbed.deployments import PASSWORD, Api, wait_until
from tests.sites import drawn

pytestmark = pytest.mark.slow


def test_the_help_lists_every_command_and_loads_no_django():
    ours = {name for name, app in get_commands().items() if app == "coding"}
    assert {line.split()[0] for line in HELP.splitlines() if line.startswith("  ")} == ours
    script = "import sys; from irma_site.command import main; main(); sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True).returncode == 0


def test_import_suggest_and_evaluate_work_on_an_empty_folder_with_no_server(deployment, tmp_path):
    (folder := tmp_path / "in").mkdir()
    for seed in range(3):
        for number in (0, 7):
            (folder / f"{seed}{number}.png").write_bytes(drawn(seed)[CODES[number]])
    (folder / "codes.csv").write_text(
        "\n".join(f"{path.name},{CODES[int(path.stem[1])]}" for path in folder.glob("*.png"))
    )
    (folder / "cut.png").write_bytes(drawn()[CODES[1]][:5000])
    imported = deployment.run(
        "import", folder, "--codes", folder / "codes.csv", "--report", tmp_path / "r.csv", check=False
    )
    assert imported.returncode == 1 and f"failed: {folder}/cut.png: file truncated" in imported.stderr
    report = list(csv.DictReader((tmp_path / "r.csv").read_text().splitlines()))
    assert [row["status"] for row in report] == ["imported"] * 6 + ["failed"]

    (tmp_path / "new.png").write_bytes(drawn(9)[CODES[7]])
    suggested = deployment.run("suggest", folder / "cut.png", tmp_path / "new.png", "--json", check=False)
    bad, good = map(json.loads, suggested.stdout.splitlines())
    assert (suggested.returncode, bad) == (1, {"file": str(folder / "cut.png"), "error": "file truncated"})
    assert good["suggestions"][0]["code"] == CODES[7]
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(tmp_path / "new.png", "inner/new.png")
    assert deployment.json("suggest", tmp_path / "a.zip") == {**good, "file": f"{tmp_path}/a.zip/inner/new.png"}
    for taken in (folder / "codes.csv", tmp_path / "new.png"):
        assert "another name" in deployment.run("import", folder, "--report", taken, check=False).stderr
    assert deployment.json("evaluate").items() >= {"images": 6, "top1": 1}.items()


def test_postgresql_keeps_a_vector_in_its_row(scaled, tmp_path):
    (tmp_path / "a.png").write_bytes(drawn()[CODES[0]])
    scaled.run("import", tmp_path / "a.png")
    query = "SELECT pg_relation_size(reltoastrelid) FROM pg_class WHERE relname = 'coding_vector'"
    script = f"from django.db import connection; (c := connection.cursor()).execute({query!r}); print(*c.fetchone())"
    assert scaled.python(script) == "0"


def test_serve_prints_a_setup_link_serves_styled_pages_and_leaves_nothing_running(embedded):
    embedded.serve()
    link = wait_until(lambda: [word for word in embedded.log.read_text().split() if "/setup/" in word])[0]
    assert "Make the first admin" in requests.get(link).text
    assert requests.get(f"{embedded.url}/static/css/base.css").headers["Content-Type"].startswith("text/css")
    assert "Cannot listen" in embedded.run("serve", "--port", embedded.port, check=False).stderr
    embedded.run("user", "bot", "--role", "client", "--password-stdin", input=f"{PASSWORD}\n")
    bot = Api(embedded.url, embedded.run("token", "bot").stdout.strip())
    assert bot.post("batches/", files={"file": bytes(500_000)}).status_code == 403
    assert bot.get("images/").json()["results"] == []
    assert stat.S_IMODE(embedded.data.stat().st_mode) == 0o700

    children = psutil.Process(embedded.server.pid).children(recursive=True)
    embedded.server.kill()
    wait_until(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://user:hunter2@host/name"),
        ("CELERY_BROKER_URL", "redis://localhost/0"),
        ("IRMA_WORKERS", "many"),
        ("IRMA_SECRET_KEY", "hunter2"),
        ("IRMA_PUBLIC_URL", "irma.example.org"),
        ("IRMA_PUBLIC_URL", "https://example.org/irma"),
        ("IRMA_PUBLIC_URL", "https://user:hunter2@example.org"),
        ("IRMA_ALLOWED_HOSTS", "irma:8000"),
        ("IRMA_STORAGE_URL", "s3://key:hunter2@bucket"),
        ("DATABASE_URL", "postgresql://user:hunter2@localhost"),
        ("IRMA_TIME_ZONE", "Berlin"),
        ("IRMA_DATA_DIR", "/dev/null/data"),
    ],
)
def test_a_wrong_setting_stops_the_start_with_a_message(embedded, name, value):
    embedded.environment[name] = value
    stopped = embedded.run("serve", check=False)
    assert stopped.returncode == 1 and name in stopped.stderr
    assert "Traceback" not in stopped.stderr and "hunter2" not in stopped.stderr


def test_a_broker_with_a_name_in_place_of_its_number_stops_the_start(scaled):
    scaled.environment["CELERY_BROKER_URL"] += "irma"
    assert "CELERY_BROKER_URL must look like" in scaled.run("verify", check=False).stderr


def test_without_the_model_nothing_is_imported_and_the_cure_is_named(embedded, tmp_path):
    embedded.environment |= {
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "HOME": str(tmp_path),
        "IRMA_MODEL_DIR": str(tmp_path),
    }
    (tmp_path / "a.png").write_bytes(drawn()[CODES[0]])
    stopped = embedded.run("import", tmp_path / "a.png", check=False)
    assert stopped.returncode == 1 and "model.safetensors" in stopped.stderr and "Traceback" not in stopped.stderr


def test_the_models_have_their_migrations_and_the_schema_is_valid(embedded):
    embedded.run("makemigrations", "--check", "--dry-run")
    embedded.run("spectacular", "--validate", "--fail-on-warn", "--file", embedded.folder / "schema.yml")
