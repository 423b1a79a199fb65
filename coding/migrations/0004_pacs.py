import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('coding', '0003_releases_and_splits'),
    ]

    operations = [
        migrations.CreateModel(
            name='Reception',
            fields=[
                ('batch', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='coding.batch')),
                ('process', models.CharField(max_length=300)),
                ('lease', models.DateTimeField()),
            ],
        ),
        migrations.RemoveField(
            model_name='sentreport',
            name='image',
        ),
        migrations.AddField(
            model_name='pacsserver',
            name='credentials',
            field=models.TextField(blank=True, default=''),
        ),
        migrations.AddField(
            model_name='pacsserver',
            name='sign_in',
            field=models.CharField(choices=[('none', 'None'), ('basic', 'Name and password'), ('bearer', 'Token')], default='none', max_length=10),
        ),
        migrations.AddField(
            model_name='pacsserver',
            name='url',
            field=models.CharField(default='', max_length=500),
        ),
        migrations.AddField(
            model_name='sentreport',
            name='number',
            field=models.IntegerField(default=1),
        ),
        migrations.AddField(
            model_name='sentreport',
            name='sent',
            field=models.DateTimeField(default=django.utils.timezone.now),
        ),
        migrations.AddField(
            model_name='sentreport',
            name='source',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='reports', to='coding.source'),
        ),
        migrations.AddConstraint(
            model_name='sentreport',
            constraint=models.UniqueConstraint(fields=('server', 'source'), name='one_newest_report'),
        ),
    ]
