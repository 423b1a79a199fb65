from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse

from coding.ingest.undoing_codes import start_undoing
from coding.models import Batch, CodeFile, Role
from coding.views.access import UserRequest, page
from coding.views.paging import page_of

SHOWN_ON_BATCH_PAGE = 10
"""As in templates/batches/progress.html."""


@page(Role.ADMIN)
def code_file_list(request: UserRequest, id: int) -> HttpResponse:
    batch = get_object_or_404(Batch, pk=id)
    shown = page_of(request, CodeFile.objects.in_use().filter(batch=batch), 100)
    return render(request, "batches/code_files.html", {"batch": batch, "page": shown})


@page(Role.ADMIN, "POST")
def undo_code_file(request: UserRequest, id: int) -> HttpResponse:
    code_file = get_object_or_404(CodeFile.objects.in_use(), pk=id)
    start_undoing(request.user, code_file)
    earlier = CodeFile.objects.in_use().filter(batch=code_file.batch_id, pk__lt=code_file.pk)
    if earlier.count() < SHOWN_ON_BATCH_PAGE:
        return redirect("batch", code_file.batch_id)
    return redirect(f"{reverse('code-files', args=[code_file.batch_id])}?after={code_file.pk - 1}")


urlpatterns = [
    path("batches/<int:id>/code-files/", code_file_list, name="code-files"),
    path("code-files/<int:id>/undo/", undo_code_file, name="undo-code-file"),
]
