"""Tests never touch the user's own site, whatever the environment says."""

import atexit
import os
import shutil
import tempfile

for variable in [name for name in os.environ if name.startswith("IRMA_") and name != "IRMA_MODEL_DIR"]:
    del os.environ[variable]
for variable in ("DATABASE_URL", "CELERY_BROKER_URL"):
    os.environ.pop(variable, None)
os.environ["IRMA_DATA_DIR"] = tempfile.mkdtemp(prefix="irma-tests-")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"  # Playwright keeps an event loop running in the test's thread.
atexit.register(shutil.rmtree, os.environ["IRMA_DATA_DIR"], ignore_errors=True)

from irma_site.settings import *  # noqa: E402, F403

DATABASES["default"]["TEST"] = {"NAME": DATABASES["default"]["NAME"]}  # noqa: F405  A file, so that threads share it.
DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF"  # noqa: F405
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
ALLOWED_HOSTS = ["testserver", "localhost", "127.0.0.1"]
