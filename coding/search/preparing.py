"""Describe the references and train a method in this process, for commands that do not wait for workers."""

from coding.jobs.queue import Progress
from coding.models import Site
from coding.search import training
from coding.search.live_index import labelled_images, live_index
from coding.search.methods import method_at
from coding.search.vectors import describe_all


def prepare_method(name: str, progress: Progress, label: str = "code") -> None:
    site = Site.current()
    method = method_at(site, name)
    with live_index(site, method, label) as index:
        if index.undescribed:
            describe_all(labelled_images(label), method.descriptor, progress)
            index.catch_up(Site.current())
        if method.trains and not training.trained_method(site, index):
            training.train_on(site, index)
