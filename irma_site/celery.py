"""What `celery -A irma_site` loads: the settings, and then the app."""

import sys

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from irma_site.command import prepare_process

try:
    prepare_process(is_service=True)
    django.setup()
except ImproperlyConfigured as error:
    sys.exit(f"irma: {error}")
if not settings.CELERY_BROKER_URL:
    sys.exit("irma: Celery needs CELERY_BROKER_URL. Without a broker, `irma serve` runs the jobs.")

from coding.jobs.celery_app import app

__all__ = ["app"]
