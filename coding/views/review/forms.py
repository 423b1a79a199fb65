from django import forms


class DecisionForm(forms.Form):
    """What the buttons beside an image send. A button carries `code`; the code field carries `typed`."""

    code = forms.CharField(max_length=40, required=False)
    typed = forms.CharField(label="Code", max_length=100, required=False)
    replaces = forms.CharField(max_length=40, required=False)
    note = forms.CharField(max_length=1000, required=False)
