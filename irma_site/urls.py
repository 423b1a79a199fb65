from django.urls import include, path

urlpatterns = [
    path("api/v1/", include("coding.api.urls")),
    path("", include("coding.views.urls")),
]

handler400 = "coding.views.errors.bad_request"
handler403 = "coding.views.errors.forbidden"
handler404 = "coding.views.errors.not_found"
handler500 = "coding.views.errors.server_error"
