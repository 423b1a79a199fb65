from typing import Any

from django.db import migrations, models


class Lengthen(migrations.AlterField):
    """SQLite does not enforce a length, and would copy the whole table to change one."""

    def database_forwards(self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any) -> None:
        if schema_editor.connection.vendor != "sqlite":
            super().database_forwards(app_label, schema_editor, from_state, to_state)


class Migration(migrations.Migration):
    dependencies = [("coding", "0018_sent_forms")]

    operations = [
        Lengthen(model_name=model, name="finding", field=models.CharField(blank=True, max_length=200))
        for model in ("image", "releasedimage")
    ]
