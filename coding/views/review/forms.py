from django import forms


class DecisionForm(forms.Form):
    """A reviewer's decision on one image. `code` comes from a button, and `typed` from the code field."""

    code = forms.CharField(max_length=40, required=False)
    typed = forms.CharField(label="Code", max_length=100, required=False)
    replaces = forms.CharField(max_length=40, required=False)
    note = forms.CharField(max_length=1000, required=False)
