"""From the bytes of a file to pictures and a stored copy without identity. Nothing here knows of Django."""
