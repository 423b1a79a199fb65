from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("coding", "0015_autocoding")]

    operations = [migrations.AddField(model_name="site", name="predicted_with", field=models.JSONField(default=dict))]
