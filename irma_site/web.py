"""The web server: `python -m irma_site.web HOST:PORT`, as `irma serve` starts it."""

import os
import sys
import threading
from typing import Any

from gunicorn.app.base import BaseApplication

from irma_site.command import prepare_process
from irma_site.supervisor import stop_with_parent

THREADS = 8


class WebServer(BaseApplication):
    def load_config(self) -> None:
        from django.conf import settings

        options = {
            "bind": sys.argv[1],
            "workers": settings.WEB_PROCESSES,
            "worker_class": "gthread",
            "threads": THREADS,
            "preload_app": True,
            "keepalive": 75,
            "graceful_timeout": 3,
            "timeout": 120,
            "loglevel": "warning",
            # An empty file that each process touches as its heartbeat, which must not wait for a slow or full disk.
            "worker_tmp_dir": "/dev/shm" if os.access("/dev/shm", os.W_OK) else None,
            "control_socket_disable": True,
            "post_worker_init": _get_ready,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from django.core.wsgi import get_wsgi_application
        from django.urls import get_resolver

        application = get_wsgi_application()
        get_resolver().reverse_dict  # noqa: B018  Import the views once, before the fork.
        return application


def _get_ready(worker: Any) -> None:
    from coding.operations.startup import clear_leftovers
    from coding.search.live_index import warm_up

    clear_leftovers()
    threading.Thread(target=warm_up, daemon=True).start()


if __name__ == "__main__":
    prepare_process(is_service=True)
    stop_with_parent()
    WebServer().run()
