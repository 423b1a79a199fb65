from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('coding', '0004_pacs'),
    ]

    operations = [
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['study'], name='image_by_study'),
        ),
    ]
