"""What people do with images: decide, review, screen and erase."""
