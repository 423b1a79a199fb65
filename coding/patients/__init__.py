"""Who is one patient. Erasing, splits and evaluation all ask here.

`ids` records what each header, code file and release said. From that, `grouping` sets `Image.patient`, which is equal
for all images that may be one patient's.
"""
