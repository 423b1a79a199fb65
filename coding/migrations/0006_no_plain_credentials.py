from typing import Any

from django.db import migrations


def drop_old_copies(apps: Any, editor: Any) -> None:
    """The credentials are encrypted now, but the database's files still hold the rows as they were."""
    if editor.connection.in_atomic_block or not apps.get_model("coding", "PacsServer").objects.exists():
        return
    with editor.connection.cursor() as cursor:
        if editor.connection.vendor == "postgresql":
            cursor.execute("VACUUM FULL coding_pacsserver")
        else:  # Freed pages have been overwritten, since secure_delete is on.
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("coding", "0005_report_withdrawals")]
    operations = [migrations.RunPython(drop_old_copies, migrations.RunPython.noop)]
