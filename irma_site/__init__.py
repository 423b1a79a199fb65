"""Settings, URLs, the Celery app and the `irma` command."""
