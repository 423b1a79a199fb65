"""What the coding screen needs beyond images, results and the scheme."""

from coding.api.station import decisions, frames, queue

urlpatterns = [*queue.urlpatterns, *decisions.urlpatterns, *frames.urlpatterns]
