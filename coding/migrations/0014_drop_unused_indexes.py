from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("coding", "0013_job_interruptions_and_queues")]

    operations = [
        # The unique index `one_per_file` serves the same queries.
        migrations.RemoveIndex(model_name="image", name="image_by_file"),
        # Reservations are only ever looked up by the image's id.
        migrations.RemoveIndex(model_name="image", name="image_reserved"),
    ]
