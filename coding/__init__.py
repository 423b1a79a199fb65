"""The Django app: ingest, search, the coding workflow and the doors onto them."""
