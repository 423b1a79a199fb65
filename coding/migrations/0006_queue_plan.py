import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('coding', '0005_study_index'),
    ]

    operations = [
        migrations.CreateModel(
            name='QueuePlan',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(max_length=64, unique=True)),
                ('scope', models.JSONField()),
                ('images', models.JSONField(default=list)),
                ('newest', models.BigIntegerField(default=0)),
                ('made', models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
    ]
