"""Importing: batches of files, ZIP archives, and the code files that label their images."""
