"""Pages: thin doors onto the services."""
