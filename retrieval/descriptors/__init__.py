"""What a method keeps of a picture. One module for each descriptor."""
