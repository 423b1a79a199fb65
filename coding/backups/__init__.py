"""Copy, restore and check everything stored."""
