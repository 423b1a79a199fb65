from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('coding', '0006_queue_plan'),
    ]

    operations = [
        migrations.AlterField(
            model_name='suspect',
            name='score',
            field=models.FloatField(),
        ),
        migrations.AddIndex(
            model_name='suspect',
            index=models.Index(fields=['-score', 'image'], name='suspect_by_doubt'),
        ),
    ]
