import pytest
from django.core.files.storage import storages
from django.db import connection


@pytest.mark.also_scaled
def test_the_site_is_on_the_database_and_storage_that_were_asked_for(site, request):
    expected = ("postgresql", "S3Storage") if request.config.option.scaled else ("sqlite", "DurableStorage")
    assert (connection.vendor, type(storages["default"]).__name__) == expected
