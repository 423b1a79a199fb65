"""The HTML pages. Each view checks its input and calls the packages below it."""
