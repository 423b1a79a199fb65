import coding.models.site
import django.contrib.auth.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='User',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('password', models.CharField(max_length=128, verbose_name='password')),
                ('last_login', models.DateTimeField(blank=True, null=True, verbose_name='last login')),
                ('username', models.CharField(max_length=150, unique=True, validators=[django.contrib.auth.validators.UnicodeUsernameValidator()])),
                ('role', models.CharField(choices=[('client', 'Client'), ('reader', 'Reader'), ('reviewer', 'Reviewer'), ('admin', 'Admin')], max_length=10)),
                ('is_active', models.BooleanField(default=True)),
                ('created', models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Batch',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('label', models.CharField(blank=True, max_length=100)),
                ('origin', models.CharField(choices=[('command', 'Command'), ('upload', 'Upload'), ('receiver', 'DICOM receiver'), ('pacs', 'PACS'), ('release', 'Release'), ('demo', 'Demo')], max_length=10)),
                ('created', models.DateTimeField(default=django.utils.timezone.now)),
                ('fingerprint', models.CharField(blank=True, max_length=64)),
                ('host', models.CharField(blank=True, max_length=255)),
                ('closed', models.BooleanField(default=False)),
                ('finished', models.DateTimeField(null=True)),
                ('counts', models.JSONField(default=dict)),
                ('fixed', models.CharField(default='****-***-***-***', max_length=16)),
                ('created_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('readers', models.ManyToManyField(blank=True, related_name='batches', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Image',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('created', models.DateTimeField(default=django.utils.timezone.now)),
                ('demo', models.BooleanField(default=False)),
                ('stem', models.CharField(blank=True, max_length=64)),
                ('rows', models.IntegerField(default=0)),
                ('columns', models.IntegerField(default=0)),
                ('frames', models.IntegerField(default=1)),
                ('header', models.JSONField(default=dict)),
                ('modality', models.CharField(blank=True, max_length=16)),
                ('file_digest', models.CharField(blank=True, max_length=64)),
                ('pixel_digest', models.CharField(blank=True, max_length=64)),
                ('scan_digest', models.CharField(blank=True, max_length=64)),
                ('patient', models.BigIntegerField(null=True)),
                ('header_patient', models.BigIntegerField(null=True)),
                ('study', models.BigIntegerField(null=True)),
                ('series', models.BigIntegerField(null=True)),
                ('instance', models.BigIntegerField(null=True)),
                ('state', models.CharField(choices=[('uncoded', 'Uncoded'), ('second_reading', 'Awaiting second reading'), ('review', 'With a reviewer'), ('coded', 'Coded'), ('uncodable', 'Cannot be coded'), ('erased', 'Erased')], default='uncoded', max_length=16)),
                ('code', models.CharField(blank=True, max_length=16)),
                ('change', models.BigIntegerField(db_index=True, default=0)),
                ('finding', models.CharField(blank=True, max_length=64)),
                ('given_regions', models.CharField(max_length=40, null=True)),
                ('region_bits', models.SmallIntegerField(default=0)),
                ('screened', models.BooleanField(default=False)),
                ('flag', models.CharField(blank=True, choices=[('header', 'Its header says that text is burned in'), ('text', 'Text was found in the pixels'), ('reader', 'A reader raised the flag')], max_length=10)),
                ('text_boxes', models.JSONField(default=list)),
                ('prediction_round', models.IntegerField(default=0)),
                ('predicted_code', models.CharField(blank=True, max_length=16)),
                ('predicted_from', models.BigIntegerField(null=True)),
                ('confidence', models.FloatField(default=0)),
                ('novelty', models.FloatField(default=0)),
                ('unfamiliar', models.BooleanField(default=False)),
                ('reserved_until', models.DateTimeField(null=True)),
                ('batch', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='images', to='coding.batch')),
            ],
        ),
        migrations.CreateModel(
            name='PacsServer',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100, unique=True)),
                ('url', models.CharField(default='', max_length=500)),
                ('sign_in', models.CharField(choices=[('none', 'None'), ('basic', 'Name and password'), ('bearer', 'Token')], default='none', max_length=10)),
                ('credentials', models.TextField(blank=True, default='')),
            ],
        ),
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
        migrations.CreateModel(
            name='Site',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('uid', models.CharField(default=coding.models.site.random_key, max_length=64)),
                ('pseudonym_key', models.CharField(default=coding.models.site.random_key, max_length=64)),
                ('setup_digest', models.CharField(blank=True, max_length=64)),
                ('change', models.BigIntegerField(default=0)),
                ('purges', models.IntegerField(default=0)),
                ('scheme_change', models.IntegerField(default=0)),
                ('descriptor', models.CharField(blank=True, max_length=60)),
                ('calibration', models.JSONField(default=dict)),
                ('calibrated_at_change', models.BigIntegerField(default=0)),
                ('prediction_round', models.IntegerField(default=1)),
                ('predicted_at_change', models.BigIntegerField(default=0)),
                ('second_reading_share', models.FloatField(default=0)),
                ('second_reading_hides_suggestions', models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name='Worker',
            fields=[
                ('name', models.CharField(max_length=300, primary_key=True, serialize=False)),
                ('host', models.CharField(max_length=255)),
                ('threads', models.IntegerField()),
                ('seen', models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name='Reception',
            fields=[
                ('batch', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='coding.batch')),
                ('process', models.CharField(max_length=300)),
                ('lease', models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name='Decision',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField(default=django.utils.timezone.now)),
                ('kind', models.CharField(choices=[('code', 'Code'), ('second_reading', 'Second Reading'), ('ruling', 'Ruling'), ('confirmation', 'Confirmation'), ('uncodable', 'Uncodable'), ('question', 'Question'), ('reopen', 'Reopen'), ('undo', 'Undo'), ('erasure', 'Erasure')], max_length=16)),
                ('code', models.CharField(blank=True, max_length=16)),
                ('state', models.CharField(choices=[('uncoded', 'Uncoded'), ('second_reading', 'Awaiting second reading'), ('review', 'With a reviewer'), ('coded', 'Coded'), ('uncodable', 'Cannot be coded'), ('erased', 'Erased')], max_length=16)),
                ('how', models.CharField(blank=True, choices=[('suggestion', 'Suggestion'), ('neighbour', 'Neighbour'), ('previous', 'Previous image'), ('menus', 'Menus'), ('words', 'Word search'), ('bulk', 'Bulk'), ('api', 'API'), ('import', 'Import')], max_length=10)),
                ('suggested', models.CharField(blank=True, max_length=16)),
                ('note', models.CharField(blank=True, max_length=1000)),
                ('step', models.UUIDField(db_index=True)),
                ('previous', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='successors', to='coding.decision')),
                ('reader', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='decisions', to=settings.AUTH_USER_MODEL)),
            ],
        ),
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
            model_name='image',
            name='decision',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='coding.decision'),
        ),
        migrations.AddField(
            model_name='image',
            name='reserved_by',
            field=models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='decision',
            name='adopted_from',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='adoptions', to='coding.image'),
        ),
        migrations.AddField(
            model_name='decision',
            name='image',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='decisions', to='coding.image'),
        ),
        migrations.CreateModel(
            name='Job',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(max_length=30)),
                ('arguments', models.JSONField(default=dict)),
                ('key', models.CharField(blank=True, max_length=120)),
                ('priority', models.SmallIntegerField()),
                ('host', models.CharField(blank=True, max_length=255)),
                ('created', models.DateTimeField(default=django.utils.timezone.now)),
                ('state', models.CharField(choices=[('waiting', 'Waiting'), ('running', 'Running'), ('done', 'Done'), ('failed', 'Failed')], default='waiting', max_length=10)),
                ('attempts', models.IntegerField(default=0)),
                ('not_before', models.DateTimeField(default=django.utils.timezone.now)),
                ('worker', models.CharField(blank=True, max_length=300)),
                ('lease', models.DateTimeField(null=True)),
                ('done', models.BigIntegerField(default=0)),
                ('total', models.BigIntegerField(default=0)),
                ('result', models.JSONField(default=dict)),
                ('error', models.TextField(blank=True)),
                ('ended', models.DateTimeField(null=True)),
                ('batch', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='jobs', to='coding.batch')),
                ('created_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='LocalTerm',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('entry', 'Entry'), ('synonym', 'Synonym'), ('guidance', 'Guidance')], max_length=10)),
                ('axis', models.CharField(max_length=10)),
                ('path', models.CharField(max_length=4)),
                ('text', models.CharField(max_length=500)),
            ],
            options={
                'constraints': [models.UniqueConstraint(condition=models.Q(('kind', 'entry')), fields=('axis', 'path'), name='one_local_entry'), models.UniqueConstraint(fields=('kind', 'axis', 'path', 'text'), name='one_local_term')],
            },
        ),
        migrations.CreateModel(
            name='Release',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=120, unique=True)),
                ('created', models.DateTimeField(default=django.utils.timezone.now)),
                ('finished', models.BooleanField(default=False)),
                ('card_text', models.TextField(blank=True)),
                ('checksum', models.CharField(blank=True, max_length=64)),
                ('batch', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='coding.batch')),
            ],
        ),
        migrations.CreateModel(
            name='ReleasedImage',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.BigIntegerField(default=0)),
                ('code', models.CharField(db_index=True, max_length=16)),
                ('split', models.CharField(blank=True, choices=[('train', 'Train'), ('validation', 'Validation'), ('test', 'Test')], max_length=10)),
                ('seal', models.CharField(blank=True, max_length=64)),
                ('salt', models.CharField(blank=True, max_length=32)),
                ('scan_digest', models.CharField(blank=True, max_length=64)),
                ('patient', models.CharField(blank=True, max_length=17)),
                ('finding', models.CharField(blank=True, max_length=64)),
                ('regions', models.CharField(max_length=40, null=True)),
                ('region_bits', models.SmallIntegerField(default=0)),
                ('image', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='coding.image')),
                ('release', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='images', to='coding.release')),
            ],
        ),
        migrations.CreateModel(
            name='Skip',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('image', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='skips', to='coding.image')),
                ('reader', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Source',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('file', 'File'), ('code_file', 'Code File'), ('code_row', 'Code Row')], default='file', max_length=10)),
                ('name', models.TextField()),
                ('name_key', models.CharField(db_index=True, max_length=255)),
                ('place', models.CharField(max_length=32)),
                ('path', models.TextField(blank=True)),
                ('upload', models.CharField(blank=True, max_length=80)),
                ('locator', models.JSONField(default=list)),
                ('status', models.CharField(choices=[('waiting', 'Waiting'), ('imported', 'Imported'), ('duplicate', 'Duplicate'), ('skipped', 'Skipped'), ('failed', 'Failed')], default='waiting', max_length=10)),
                ('reason', models.TextField(blank=True)),
                ('study_uid', models.CharField(blank=True, max_length=128)),
                ('series_uid', models.CharField(blank=True, max_length=128)),
                ('sop_uid', models.CharField(blank=True, max_length=128)),
                ('sop_class_uid', models.CharField(blank=True, max_length=128)),
                ('batch', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='sources', to='coding.batch')),
                ('image', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='sources', to='coding.image')),
            ],
        ),
        migrations.CreateModel(
            name='SentReport',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.IntegerField(default=1)),
                ('code', models.CharField(max_length=16)),
                ('sent', models.DateTimeField(default=django.utils.timezone.now)),
                ('server', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='reports', to='coding.pacsserver')),
                ('source', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='reports', to='coding.source')),
            ],
        ),
        migrations.CreateModel(
            name='Tally',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('demo', models.BooleanField()),
                ('state', models.CharField(choices=[('uncoded', 'Uncoded'), ('second_reading', 'Awaiting second reading'), ('review', 'With a reviewer'), ('coded', 'Coded'), ('uncodable', 'Cannot be coded'), ('erased', 'Erased')], max_length=16)),
                ('code', models.CharField(blank=True, max_length=16)),
                ('images', models.BigIntegerField(default=0)),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('demo', 'state', 'code'), name='one_tally')],
            },
        ),
        migrations.CreateModel(
            name='Token',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('label', models.CharField(blank=True, max_length=100)),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('created', models.DateTimeField(default=django.utils.timezone.now)),
                ('expires', models.DateTimeField(null=True)),
                ('revoked', models.DateTimeField(null=True)),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='tokens', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Vector',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('descriptor', models.CharField(max_length=60)),
                ('values', models.BinaryField()),
                ('image', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='vectors', to='coding.image')),
            ],
        ),
        migrations.CreateModel(
            name='AuditEvent',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField(default=django.utils.timezone.now)),
                ('action', models.CharField(max_length=40)),
                ('facts', models.JSONField(default=dict)),
                ('actor', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'indexes': [models.Index(fields=['action', 'id'], name='audit_by_action')],
            },
        ),
        migrations.CreateModel(
            name='Suspect',
            fields=[
                ('image', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='suspect', serialize=False, to='coding.image')),
                ('code', models.CharField(max_length=16)),
                ('suggested', models.CharField(blank=True, max_length=16)),
                ('score', models.FloatField()),
                ('neighbours', models.JSONField(default=list)),
                ('twin', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='coding.image')),
            ],
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['state', 'id'], name='image_by_state'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['code', 'id'], name='image_by_code'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['batch', 'state', 'id'], name='image_by_batch_state'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['modality', 'id'], name='image_by_modality'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['region_bits', 'id'], name='image_by_regions'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['file_digest'], name='image_by_file'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['pixel_digest'], name='image_by_pixels'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['patient'], name='image_by_patient'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['header_patient'], name='image_by_header_patient'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['finding', 'id'], name='image_by_finding'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['study'], name='image_by_study'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['series'], name='image_by_series'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['instance'], name='image_by_instance'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(condition=models.Q(('screened', False)), fields=['id'], name='image_unscreened'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(condition=models.Q(('demo', True)), fields=['id'], name='image_demo'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['flag', 'id'], name='image_by_flag'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['state', 'prediction_round'], name='image_by_round'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['state', 'confidence'], name='image_by_confidence'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['state', 'predicted_code', 'novelty'], name='image_by_prediction'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(condition=models.Q(('reserved_by__isnull', False)), fields=['reserved_by'], name='image_reserved'),
        ),
        migrations.AddConstraint(
            model_name='image',
            constraint=models.UniqueConstraint(condition=models.Q(('file_digest__gt', '')), fields=('file_digest',), name='one_per_file'),
        ),
        migrations.AddConstraint(
            model_name='image',
            constraint=models.CheckConstraint(condition=models.Q(models.Q(('code__gt', ''), ('state', 'coded')), models.Q(models.Q(('state', 'coded'), _negated=True), ('code', '')), _connector='OR'), name='code_only_if_coded'),
        ),
        migrations.AddIndex(
            model_name='decision',
            index=models.Index(fields=['kind', 'id'], name='decision_by_kind'),
        ),
        migrations.AddIndex(
            model_name='decision',
            index=models.Index(condition=models.Q(('previous__isnull', False)), fields=['id'], name='decision_revisions'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(fields=['state', 'priority', 'not_before'], name='job_queue'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(fields=['kind', 'id'], name='job_by_kind'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(fields=['key', 'id'], name='job_by_key'),
        ),
        migrations.AddConstraint(
            model_name='job',
            constraint=models.UniqueConstraint(condition=models.Q(('ended', None), ('key__gt', '')), fields=('key',), name='one_job_per_key'),
        ),
        migrations.AddConstraint(
            model_name='release',
            constraint=models.UniqueConstraint(condition=models.Q(('checksum__gt', '')), fields=('checksum',), name='one_release'),
        ),
        migrations.AddIndex(
            model_name='releasedimage',
            index=models.Index(fields=['release', 'image'], name='released_by_image'),
        ),
        migrations.AddConstraint(
            model_name='releasedimage',
            constraint=models.UniqueConstraint(fields=('release', 'number'), name='one_released_image'),
        ),
        migrations.AddConstraint(
            model_name='skip',
            constraint=models.UniqueConstraint(fields=('reader', 'image'), name='one_skip'),
        ),
        migrations.AddIndex(
            model_name='source',
            index=models.Index(fields=['batch', 'status', 'id'], name='source_by_status'),
        ),
        migrations.AddIndex(
            model_name='source',
            index=models.Index(condition=models.Q(('status', 'waiting')), fields=['upload'], name='source_waiting_upload'),
        ),
        migrations.AddConstraint(
            model_name='source',
            constraint=models.UniqueConstraint(fields=('batch', 'place'), name='one_source_per_place'),
        ),
        migrations.AddConstraint(
            model_name='sentreport',
            constraint=models.UniqueConstraint(fields=('server', 'source'), name='one_newest_report'),
        ),
        migrations.AddConstraint(
            model_name='vector',
            constraint=models.UniqueConstraint(fields=('image', 'descriptor'), name='one_vector'),
        ),
        migrations.AddIndex(
            model_name='suspect',
            index=models.Index(fields=['-score', 'image'], name='suspect_by_doubt'),
        ),
        migrations.AddIndex(
            model_name='suspect',
            index=models.Index(condition=models.Q(('twin__isnull', False)), fields=['twin'], name='suspect_twins'),
        ),
    ]
