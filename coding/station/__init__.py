"""A reader's work: the queue, bulk coding, the dashboard and the gallery."""
