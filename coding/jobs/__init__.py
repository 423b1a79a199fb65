"""Background jobs. Each is a row in the database, which a worker claims and runs."""
