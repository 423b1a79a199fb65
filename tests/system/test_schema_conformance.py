import subprocess
import sys
from pathlib import Path

import pytest

from coding.imaging.phantoms import CODES
from tests.sites import drawn

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_and_no_mismatch(scaled, tmp_path):
    """On PostgreSQL, which is the stricter about what it is given."""
    admin = scaled.serve().add_users(admin="admin")["admin"]
    files = [("file", (f"{code}.png", png)) for code, png in drawn().items()]
    codes = "\n".join(f"{code}.png,{code}" for code in CODES[:7])
    admin.finished(admin.post("batches/", files=[*files, ("codes", ("codes.csv", codes))]).json()["id"])
    # No PACS can be set up, so that no made-up address is ever called.
    assert admin.get("schema/").json()["paths"]["/api/v1/pacs/"]["post"]["operationId"] == "pacs_create"
    schemathesis = Path(sys.executable).with_name("schemathesis")
    command = [schemathesis, "run", f"{scaled.url}/api/v1/schema/", "--checks", CHECKS,
               "--header", f"Authorization: Bearer {admin.token}", "--exclude-operation-id", "pacs_create",
               "--phases", "coverage,fuzzing", "--max-examples", "12", "--seed", "1", "--generation-database", "none",
               "--suppress-health-check", "all", "--no-color"]  # fmt: skip
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + scaled.log.read_text()[-3000:]
