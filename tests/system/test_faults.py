import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from testbed.deployments import Api, Deployment, FileStore, Missing, free_port, program
from testbed.workload import CODES, Workload, folder_of, small_dicom

pytestmark = pytest.mark.slow


def test_nothing_acknowledged_is_lost_or_doubled_when_processes_are_killed(deployment):
    with Workload(deployment.serve()) as work:
        work.moves_on()
        work.kill_at_random(["importer", "worker", "web process", "importer", "server"], seed=1)
        work.moves_on()
    work.check()


def test_work_resumes_after_redis_is_emptied_and_postgresql_restarts(scaled, redis, postgres):
    with Workload(scaled.serve()) as work:
        work.moves_on()
        redis.close()
        work.moves_on()
        redis.start()
        work.moves_on()
        postgres.stop()
        postgres.start()
        work.moves_on()
    work.check()


def test_health_notices_a_dead_worker(scaled):
    admin = scaled.serve().add_users(admin="admin")["admin"]
    assert "irma_workers 1.0" in admin.get("/metrics").text
    scaled.kill(scaled.workers[0])
    answer = admin.get("/healthz")
    assert (answer.status_code, answer.json()["workers"]) == (503, 0)


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "site/data").mkdir(parents=True)
    if subprocess.run(
        [program("mount"), "-t", "tmpfs", "-o", "size=48m", "tmpfs", disk], capture_output=True
    ).returncode:
        raise Missing("mounting a tmpfs takes root")
    with closing(Deployment(disk.parent)) as site:
        yield site
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_is_named_and_work_resumes_once_there_is_room(small_disk):
    ballast = small_disk.data / "ballast"
    with Workload(small_disk.serve()) as work:
        work.moves_on()
        with ballast.open("wb", buffering=0) as file, suppress(OSError):
            while True:
                file.write(bytes(1 << 16))
        refused = Api(small_disk.url, work.admin.token).post("batches/", files={"file": os.urandom(1 << 20)})
        assert refused.status_code == 503
        assert "full" in refused.json()["detail"] or "No space" in refused.json()["detail"]
        ballast.unlink()
        work.moves_on()
    work.check()


def test_eight_readers_and_two_imports_at_once_lose_nothing_and_see_each_other(deployment):
    deployment.run("import", folder_of(deployment.folder / "first", range(48)))
    readers = list(deployment.serve(workers=2).add_users(**{f"reader-{n}": "reader" for n in range(8)}).values())
    ids = [image["id"] for image in readers[0].every("images/")]
    imports = [deployment.start("import", folder_of(deployment.folder / f"{n}", range(n, n + 60))) for n in (100, 130)]

    def read(place):
        api = readers[place]
        api.headers["Connection"] = "close"  # So that its requests fall on both web processes.
        for image in ids[1:][place::8]:
            assert api.put(f"images/{image}/code/", json={"code": CODES[0], "replaces": None}).status_code == 200
            assert image in [near["id"] for near in api.get(f"images/{ids[0]}/similar/?k=100").json()["neighbours"]]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(read, range(8)))
    assert [process.wait(600) for process in imports] == [0, 0]
    states = [image["state"] for image in readers[0].every("images/")]
    assert (states.count("coded"), len(states)) == (47, 48 + 90)
    assert "locked" not in deployment.log.read_text() and '"error"' not in deployment.log.read_text()


@pytest.fixture
def bucket(tmp_path):
    with closing(FileStore(tmp_path / "s3")) as store:
        yield store


def test_with_files_in_s3_a_worker_needs_no_shared_disk(scaled, bucket, tmp_path):
    def stored():
        return sorted(
            item["Key"].split(".")[-1] for item in bucket.client.list_objects_v2(Bucket="images").get("Contents", [])
        )

    scaled.environment |= bucket.environment
    scaled.server = scaled.start("serve", "--port", scaled.port)
    scaled.start("worker", IRMA_DATA_DIR=str(tmp_path / "another-machine"))
    scaled.wait_until_healthy()
    admin = scaled.add_users(admin="admin")["admin"]
    files = [("file", (f"{n}.dcm", small_dicom(n))) for n in range(2)] + [("codes", ("c.csv", f"0,{CODES[0]}"))]
    assert admin.finished(admin.post("batches/", files=files).json()["id"])["counts"]["imported"] == 2
    coded, other = sorted(admin.every("images/"), key=lambda image: image["state"])
    assert admin.get(other["preview"]).headers["Content-Type"] == "image/png"
    assert [near["id"] for near in admin.get(f"images/{other['id']}/similar/").json()["neighbours"]] == [coded["id"]]
    assert not list(tmp_path.glob("**/*.scan"))
    scaled.run("verify")
    scaled.run("erase", "--image", coded["id"])
    assert stored() == ["preview", "scan", "thumbnail"]


def test_a_wrong_bucket_or_key_stops_the_start_but_a_store_that_is_away_does_not(embedded, bucket):
    def start(**changed):
        embedded.environment |= bucket.environment | changed
        return embedded.run("user", "bot", "--role", "client", check=False)

    assert (start().returncode, start(AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_port()}").returncode) == (0, 0)
    for name, value in {"IRMA_STORAGE_URL": "s3://typo", "AWS_SECRET_ACCESS_KEY": "x", "AWS_ENDPOINT_URL": "x"}.items():
        stopped = start(**{name: value})
        assert stopped.returncode == 1 and stopped.stderr.startswith("irma: The bucket of IRMA_STORAGE_URL"), name
