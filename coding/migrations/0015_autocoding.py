
import django.db.models.deletion
import django.utils.timezone
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('coding', '0014_drop_unused_indexes'),
    ]

    operations = [
        migrations.CreateModel(
            name='RunImage',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('answer', models.CharField(blank=True, max_length=16)),
                ('confidence', models.FloatField(default=0)),
                ('margin', models.FloatField(null=True)),
                ('unfamiliar', models.BooleanField(default=False)),
                ('contradicted', models.BooleanField(default=False)),
                ('predicted_at', models.BigIntegerField(default=-1)),
                ('place', models.IntegerField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name='image',
            name='prediction_reach',
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name='image',
            name='reserved_in',
            field=models.UUIDField(null=True),
        ),
        migrations.AlterField(
            model_name='decision',
            name='kind',
            field=models.CharField(choices=[('code', 'Code'), ('second_reading', 'Second Reading'), ('ruling', 'Ruling'), ('confirmation', 'Confirmation'), ('uncodable', 'Uncodable'), ('question', 'Question'), ('reopen', 'Reopen'), ('undo', 'Undo'), ('erasure', 'Erasure'), ('automatic', 'Automatic')], max_length=16),
        ),
        migrations.AlterField(
            model_name='decision',
            name='state',
            field=models.CharField(choices=[('uncoded', 'Uncoded'), ('second_reading', 'Awaiting second reading'), ('review', 'With a reviewer'), ('coded', 'Coded'), ('automatic', 'Coded automatically'), ('uncodable', 'Cannot be coded'), ('erased', 'Erased')], max_length=16),
        ),
        migrations.AlterField(
            model_name='image',
            name='state',
            field=models.CharField(choices=[('uncoded', 'Uncoded'), ('second_reading', 'Awaiting second reading'), ('review', 'With a reviewer'), ('coded', 'Coded'), ('automatic', 'Coded automatically'), ('uncodable', 'Cannot be coded'), ('erased', 'Erased')], default='uncoded', max_length=16),
        ),
        migrations.AlterField(
            model_name='tally',
            name='state',
            field=models.CharField(choices=[('uncoded', 'Uncoded'), ('second_reading', 'Awaiting second reading'), ('review', 'With a reviewer'), ('coded', 'Coded'), ('automatic', 'Coded automatically'), ('uncodable', 'Cannot be coded'), ('erased', 'Erased')], max_length=16),
        ),
        migrations.CreateModel(
            name='AutocodingRun',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('created', models.DateTimeField(default=django.utils.timezone.now)),
                ('ended', models.DateTimeField(null=True)),
                ('taken_back', models.DateTimeField(null=True)),
                ('filters', models.JSONField(default=dict)),
                ('demo', models.BooleanField(default=False)),
                ('target', models.FloatField()),
                ('phase', models.CharField(choices=[('teaching', 'Teaching'), ('checking', 'Checking'), ('done', 'Done'), ('stopped', 'Stopped')], default='teaching', max_length=10)),
                ('step', models.UUIDField(default=uuid.uuid4, unique=True)),
                ('images', models.IntegerField(default=0)),
                ('after_decision', models.BigIntegerField(default=0)),
                ('decided', models.IntegerField(default=0)),
                ('automatic', models.IntegerField(default=0)),
                ('change', models.BigIntegerField(default=-1)),
                ('ahead', models.JSONField(default=list)),
                ('forecasts', models.JSONField(default=list)),
                ('checks', models.JSONField(default=list)),
                ('codes', models.JSONField(default=list)),
                ('created_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.AddField(
            model_name='image',
            name='frozen_by',
            field=models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='coding.autocodingrun'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(condition=models.Q(('frozen_by__isnull', False)), fields=['frozen_by', 'state'], name='image_frozen'),
        ),
        migrations.AddField(
            model_name='runimage',
            name='image',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='coding.image'),
        ),
        migrations.AddField(
            model_name='runimage',
            name='run',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='members', to='coding.autocodingrun'),
        ),
        migrations.AddIndex(
            model_name='runimage',
            index=models.Index(fields=['run', 'margin'], name='run_image_by_margin'),
        ),
        migrations.AddIndex(
            model_name='runimage',
            index=models.Index(fields=['run', 'predicted_at'], name='run_image_by_age'),
        ),
        migrations.AddIndex(
            model_name='runimage',
            index=models.Index(condition=models.Q(('place__isnull', False)), fields=['run', 'place'], name='run_image_by_place'),
        ),
        migrations.AddConstraint(
            model_name='runimage',
            constraint=models.UniqueConstraint(fields=('run', 'image'), name='one_run_image'),
        ),
    ]
