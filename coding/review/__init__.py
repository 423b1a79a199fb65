"""A reviewer's work: disputes, agreement, suspect codes, tracing, recoding and the site's own terms."""
