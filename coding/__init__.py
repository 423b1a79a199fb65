"""The Django app. docs/architecture.md shows how its packages are layered."""
