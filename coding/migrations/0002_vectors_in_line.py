from typing import Any

from django.db import migrations


def keep_vectors_in_line(apps: Any, editor: Any) -> None:
    """PostgreSQL would cut each vector into pieces in a second table, and a search fetches two thousand."""
    if editor.connection.vendor == "postgresql":
        editor.execute("ALTER TABLE coding_vector SET (toast_tuple_target = 8160)")


class Migration(migrations.Migration):
    dependencies = [("coding", "0001_initial")]
    operations = [migrations.RunPython(keep_vectors_in_line, migrations.RunPython.noop)]
