import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import psycopg2
import pytest

from testbed.deployments import wait_until


class Trials:
    """Queues the jobs of trial_settings.py on a real site, and watches them."""

    def __init__(self, site):
        self.site = site
        site.environment |= {
            "DJANGO_SETTINGS_MODULE": "tests.coding.jobs.trial_settings",
            "PYTHONPATH": str(Path(__file__).parents[3]),
        }

    def enqueue(self, *calls):
        """Each call is the text of `enqueue`'s arguments. Returns the ids."""
        return json.loads(
            self.site.python(
                "from coding.jobs.queue import *; from coding.operations.startup import open_site; open_site()\n"
                f"print([{', '.join(f'enqueue({call}).pk' for call in calls)}])"
            )
        )

    def query(self, sql):
        url = self.site.environment.get("DATABASE_URL")
        with closing(psycopg2.connect(url) if url else sqlite3.connect(self.site.data / "irma.sqlite3")) as database:
            cursor = database.cursor()
            cursor.execute(sql)
            return cursor.fetchall()

    def column(self, job, name="state"):
        return self.query(f"SELECT {name} FROM coding_job WHERE id = {job}")[0][0]

    def wait_for(self, state, *jobs):
        wait_until(lambda: all(self.column(job) == state for job in jobs), pause=0.2)

    def runs(self):
        """The job, the Celery task and the process of each run so far."""
        lines = (self.site.data / "runs").read_text().splitlines()
        return [(int(job), task, int(process)) for job, task, process in map(str.split, lines)]

    def open_gate(self, name):
        (self.site.data / name).touch()

    def celery(self, *arguments):
        return self.site.start(*arguments, command=[sys.executable, "-m", "celery", "-A", "irma_site"])


@pytest.fixture
def trials(deployment):
    return Trials(deployment)


@pytest.fixture
def celery_trials(scaled):
    return Trials(scaled)
