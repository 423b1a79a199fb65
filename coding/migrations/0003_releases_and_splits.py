import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('coding', '0002_revisions'),
    ]

    operations = [
        migrations.CreateModel(
            name='Split',
            fields=[
                ('image', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='split', serialize=False, to='coding.image')),
                ('side', models.CharField(choices=[('train', 'Train'), ('validation', 'Validation'), ('test', 'Test')], max_length=10)),
                ('apart', models.BooleanField(default=False)),
                ('change', models.BigIntegerField(default=-1)),
            ],
        ),
        migrations.AddField(
            model_name='release',
            name='batch',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='coding.batch'),
        ),
        migrations.AddField(
            model_name='release',
            name='card_text',
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name='release',
            name='checksum',
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name='release',
            name='finished',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='releasedimage',
            name='finding',
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name='releasedimage',
            name='number',
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name='releasedimage',
            name='patient',
            field=models.CharField(blank=True, max_length=17),
        ),
        migrations.AddField(
            model_name='releasedimage',
            name='region_bits',
            field=models.SmallIntegerField(default=0),
        ),
        migrations.AddField(
            model_name='releasedimage',
            name='regions',
            field=models.CharField(max_length=40, null=True),
        ),
        migrations.AddField(
            model_name='releasedimage',
            name='salt',
            field=models.CharField(blank=True, max_length=32),
        ),
        migrations.AddField(
            model_name='releasedimage',
            name='scan_digest',
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name='releasedimage',
            name='seal',
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name='releasedimage',
            name='split',
            field=models.CharField(blank=True, choices=[('train', 'Train'), ('validation', 'Validation'), ('test', 'Test')], max_length=10),
        ),
        migrations.AlterField(
            model_name='release',
            name='name',
            field=models.CharField(max_length=120, unique=True),
        ),
        migrations.AlterField(
            model_name='releasedimage',
            name='code',
            field=models.CharField(db_index=True, max_length=16),
        ),
        migrations.AlterField(
            model_name='releasedimage',
            name='image',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='coding.image'),
        ),
        migrations.AlterField(
            model_name='releasedimage',
            name='release',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='images', to='coding.release'),
        ),
        migrations.AddIndex(
            model_name='releasedimage',
            index=models.Index(fields=['release', 'image'], name='released_by_image'),
        ),
        migrations.AddConstraint(
            model_name='release',
            constraint=models.UniqueConstraint(condition=models.Q(('checksum__gt', '')), fields=('checksum',), name='one_release'),
        ),
        migrations.AddConstraint(
            model_name='releasedimage',
            constraint=models.UniqueConstraint(fields=('release', 'number'), name='one_released_image'),
        ),
    ]
