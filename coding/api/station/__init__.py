"""Endpoints of the coding screen: the queue, decisions and full-size frames."""

from coding.api.station import decisions, frames, queue

urlpatterns = [*queue.urlpatterns, *decisions.urlpatterns, *frames.urlpatterns]
