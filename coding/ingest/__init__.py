"""Files in: batches, archives and code files."""
