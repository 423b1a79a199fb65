"""Measuring suggestions on the references or on an outside test set, and auditing DICOM tags."""
