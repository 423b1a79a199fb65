"""Named, frozen states of the reference, which others can cite and import."""
