from typing import Any

from django.db import migrations, models

import coding.models.pacs
from coding.models.encryption import decrypt_text
from coding.models.encryption import encrypt_text

PURPOSE = "PACS credentials"


def fill(apps: Any, editor: Any) -> None:
    for server in apps.get_model("coding", "PacsServer").objects.all():
        server.encrypted_credentials, server.credentials = encrypt_text(server.credentials, PURPOSE), ""
        server.save()
    reports = apps.get_model("coding", "SentReport").objects
    sources = apps.get_model("coding", "Source").objects
    reports.update(image=models.Subquery(sources.filter(pk=models.OuterRef("source")).values("image")))
    if editor.connection.vendor == "postgresql":  # It alters no table whose foreign keys are still to be checked.
        editor.execute("SET CONSTRAINTS ALL IMMEDIATE")


def unfill(apps: Any, editor: Any) -> None:
    for server in apps.get_model("coding", "PacsServer").objects.all():
        server.credentials = decrypt_text(server.encrypted_credentials, PURPOSE)
        server.save()


def image(**options: Any) -> Any:
    return models.ForeignKey("coding.image", models.PROTECT, related_name="reports", **options)


class Migration(migrations.Migration):
    dependencies = [("coding", "0004_text_views_and_erased_batches")]
    operations = [
        migrations.AddField("pacsserver", "encrypted_credentials", models.TextField(blank=True, default="")),
        migrations.AddField("pacsserver", "checked_change", models.BigIntegerField(default=0)),
        migrations.AddField("pacsserver", "withdraw_after", models.DateTimeField(null=True)),
        migrations.AddField("pacsserver", "problem", models.TextField(blank=True, default="")),
        migrations.AddField("sentreport", "image", image(null=True)),
        migrations.AddField("sentreport", "encrypted_original", models.TextField(blank=True, default="")),
        migrations.AddField("sentreport", "attempted_number", models.IntegerField(default=0)),
        migrations.AddField("sentreport", "attempted_code", models.CharField(blank=True, default="", max_length=16)),
        migrations.AddField("sentreport", "withdraw_after", models.DateTimeField(null=True)),
        migrations.AddField("sentreport", "problem", models.TextField(blank=True, default="")),
        migrations.RunPython(fill, unfill),
        migrations.RemoveField("pacsserver", "credentials"),
        migrations.AlterField("sentreport", "image", image()),
        migrations.AlterField("sentreport", "code", models.CharField(blank=True, max_length=16)),
        migrations.AlterField("sentreport", "number", models.IntegerField(default=0)),
        migrations.AlterField(
            "sentreport",
            "server",
            models.ForeignKey("coding.pacsserver", models.SET_NULL, null=True, related_name="reports"),
        ),
        migrations.AlterField(
            "sentreport",
            "source",
            models.ForeignKey(
                "coding.source", coding.models.pacs.keep_original_encrypted, null=True, related_name="reports"
            ),
        ),
        migrations.AddIndex(
            "sentreport",
            models.Index(
                fields=["server", "withdraw_after"],
                condition=models.Q(withdraw_after__isnull=False),
                name="report_to_withdraw",
            ),
        ),
    ]
