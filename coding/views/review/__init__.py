"""Pages for reviewers and admins, and each image's own page."""

from coding.views.review import (
    agreement,
    audit,
    disputes,
    erase_patient,
    image,
    local_terms,
    privacy,
    repair,
    steps,
    suspects,
    users,
)

_PAGES = agreement, audit, disputes, erase_patient, image, local_terms, privacy, repair, steps, suspects, users
urlpatterns = [p for pages in _PAGES for p in pages.urlpatterns if pages is erase_patient or p.name != "erase-patient"]
