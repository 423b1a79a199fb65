"""Pages for reviewers and admins, and each image's own page."""

from coding.views.review import agreement, audit, disputes, image, local_terms, privacy, repair, steps, suspects, users

urlpatterns = [
    pattern
    for pages in (agreement, audit, disputes, image, local_terms, privacy, repair, steps, suspects, users)
    for pattern in pages.urlpatterns
]
