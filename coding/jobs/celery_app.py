"""The Celery app, with all of its policy."""

from celery import Celery
from django.conf import settings
from kombu import Queue

from coding.jobs.kinds import PRIORITIES, JobQueue

TIMEOUT_SECONDS = 3
_VERIFY = {"ssl_cert_reqs": "required", "ssl_check_hostname": True}

# Without Celery's Django fixup, which would open a new database connection for every task.
app = Celery("irma", broker=settings.CELERY_BROKER_URL, include=settings.CELERY_IMPORTS, fixups=[])
app.conf.update(
    task_queues=[Queue(queue.value, routing_key=queue.value) for queue in JobQueue],
    task_default_queue=JobQueue.GENERAL.value,
    task_acks_late=True,
    task_ignore_result=True,  # Results, errors and retries are in the job's row.
    task_publish_retry=False,  # The sweep publishes what is missing.
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={
        "socket_connect_timeout": TIMEOUT_SECONDS,
        "socket_timeout": TIMEOUT_SECONDS,
        "max_retries": 0,
        "priority_steps": list(PRIORITIES),
        "sep": ":",
    },
    # Celery would accept any certificate. Options in the address replace these, and redis-py's defaults then verify.
    broker_use_ssl=_VERIFY if settings.CELERY_BROKER_URL.lower().startswith("rediss:") else False,
    worker_pool="threads",
    worker_concurrency=max(1, settings.WORKERS),
    worker_prefetch_multiplier=1,  # A message that was fetched early would run ahead of more urgent ones.
    worker_enable_prefetch_count_reduction=False,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_redirect_stdouts=False,
)


def waiting_messages(queue: str, priority: int) -> int:
    """Redis has no priorities, so Celery keeps one list for each queue and priority."""
    with app.connection_or_acquire() as connection:
        return int(connection.default_channel.client.llen(f"{queue}:{priority}" if priority else queue))
