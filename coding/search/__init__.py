"""The one bridge between the database and `retrieval`."""
