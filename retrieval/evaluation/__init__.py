"""How right a method is, on images that it was not allowed to see."""
