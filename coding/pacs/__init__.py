"""DICOM networking: images in from a PACS, codes back out, and an audit of the tags that devices write."""
