from django.urls import include, path

AREAS = [
    "accounts",
    "operations",
    "images",
    "batches",
    "code_files",
    "bulk",
    "gallery",
    "search",
    "dashboard",
    "evaluation",
    "station",
    "review",
    "exports",
    "pacs",
]

urlpatterns = [path("", include(f"coding.views.{area}")) for area in AREAS]
