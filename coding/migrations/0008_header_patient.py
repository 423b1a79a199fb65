from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('coding', '0007_suspect_order'),
    ]

    operations = [
        migrations.AddField(
            model_name='image',
            name='header_patient',
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['header_patient'], name='image_by_header_patient'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['finding', 'id'], name='image_by_finding'),
        ),
    ]
