"""Running a site: start-up, health, backup, restore and verification."""
