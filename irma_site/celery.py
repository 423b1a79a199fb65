"""The Celery app. The database holds the jobs, so a message is only a wake_event on the door and may be lost."""

from celery import Celery
from django.conf import settings

WAKE = "coding.tasks.work"
_VERIFY = {"ssl_cert_reqs": "required", "ssl_check_hostname": True}

app = Celery("irma", broker=settings.CELERY_BROKER_URL, include=["coding.tasks"])
app.conf.update(
    task_ignore_result=True,
    task_publish_retry=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={"socket_connect_timeout": 1, "max_retries": 0},
    # Celery would accept any certificate. Options in the address replace these, and redis-py's defaults then verify.
    broker_use_ssl=_VERIFY if settings.CELERY_BROKER_URL.lower().startswith("rediss:") else False,
    worker_hijack_root_logger=False,
    worker_enable_remote_control=False,
)
