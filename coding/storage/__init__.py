"""Files in storage, temporary files, and reading or writing large data in pieces."""
