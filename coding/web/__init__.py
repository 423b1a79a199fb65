"""What the pages and the REST API share."""
