"""Work as rows in the database, and the workers that take them."""
