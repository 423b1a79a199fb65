"""The REST API. Each endpoint checks its input and calls the packages below it."""
