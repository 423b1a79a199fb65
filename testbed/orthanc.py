"""A real Orthanc. It listens on every interface, so it runs only in a network namespace that has just loopback."""

import json
import os
import subprocess
from pathlib import Path

import requests

from testbed.deployments import Missing, free_port, program, wait_until

PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
USER, PASSWORD = "irma", "an orthanc pass/word"


def has_only_loopback():
    listed = subprocess.run(
        [program("ip", "/usr/sbin"), "-json", "link", "show", "up"], capture_output=True, check=True
    )
    return [link["ifname"] for link in json.loads(listed.stdout) if link] == ["lo"]


def with_only_loopback(command):
    """`command`, wrapped so that it runs in a new network namespace."""
    from retrieval.descriptors.model_store import ensure_model

    program("Orthanc", "/usr/sbin")
    unshare = [program("unshare"), *([] if os.geteuid() == 0 else ["--map-root-user"]), "--net"]
    wrapper = [*unshare, "sh", "-c", '"$0" link set lo up && exec "$@"', program("ip", "/usr/sbin")]
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        raise Missing("this account cannot make a network namespace")
    ensure_model()  # There is no way out from in there.
    return [*wrapper, *command]


class Orthanc:
    """With Orthanc's defaults, but for HTTP compression, which only slows it on loopback."""

    def __init__(self, folder, dicomweb=False, **more_settings):
        assert has_only_loopback(), "Orthanc would be reachable from other machines"
        if dicomweb and not PLUGIN.exists():
            raise Missing("Orthanc's DICOMweb plugin is not installed")
        folder.mkdir(parents=True)
        self.dicom_port, http_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{http_port}"
        settings = {
            "StorageDirectory": str(folder / "storage"),
            "IndexDirectory": str(folder / "storage"),
            "HttpPort": http_port,
            "DicomPort": self.dicom_port,
            "DicomAet": "ORTHANC",
            "HttpCompressionEnabled": False,
            "AuthenticationEnabled": True,
            "RegisteredUsers": {USER: PASSWORD},
            "Plugins": [str(PLUGIN)] if dicomweb else [],
            **more_settings,
        }
        (folder / "orthanc.json").write_text(json.dumps(settings))
        with (folder / "log").open("wb") as log:
            command = [program("Orthanc", "/usr/sbin"), folder / "orthanc.json"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            wait_until(lambda: self.ask("GET", "/system"), 60)
        except BaseException:
            self.close()
            raise

    def ask(self, method, path, **options):
        with requests.Session() as session:
            session.trust_env = False
            answer = session.request(method, self.url + path, auth=(USER, PASSWORD), timeout=120, **options)
        answer.raise_for_status()
        return answer

    def store(self, dicom):
        return self.ask("POST", "/instances", data=dicom).json()

    def close(self):
        self.process.kill()
        self.process.wait()
