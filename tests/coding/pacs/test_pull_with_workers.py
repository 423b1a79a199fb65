import pytest

from testbed.deployments import wait_until


@pytest.mark.slow
def test_a_pull_resumes_after_a_kill_and_its_codes_go_back(deployment, pacs):
    instances = pacs.add_study("1.2", 3)
    pacs.fail(f"instances/{instances[1]}", "silence", times=1)
    admin = deployment.add_users(admin="admin")["admin"]
    deployment.serve()
    root = admin.post("pacs/", json={"name": "Archive", "url": pacs.url, "token": "hush"}).headers["Location"]
    batch = admin.post(f"{root}pull/", json={"every": True}).json()["id"]
    wait_until(lambda: pacs.faults[0].times == 0)
    deployment.close()
    deployment.serve()
    assert admin.finished(batch)["counts"]["imported"] == 3

    image = next(admin.every("images/"))["id"]
    admin.put(f"images/{image}/code/", json={"code": "1121-120-942-700", "replaces": None}).raise_for_status()
    job = admin.post(f"{root}reports/", json={"batch": batch}).headers["Location"]
    assert wait_until(lambda: admin.get(job).json()["result"])["sent"] == len(pacs.posted) == 1
    assert admin.delete(root).status_code == 204
    assert not any(secret in deployment.log.read_text() for secret in ("hush", "Zebrowood", instances[0]))
