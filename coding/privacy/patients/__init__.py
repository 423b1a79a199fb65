"""Who is one patient. Erasing, splits and evaluation all ask here.

`ids` records what each header, code file and release said. From that, `grouping` sets `Image.patient`, which is equal
for all images that may be one patient's, and `finding` tells which images surely belong to an id that an admin typed.
"""
