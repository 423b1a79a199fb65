LEAST_ROLE = {
    "code-files": {"GET": "admin"},
    "undo-code-file": {"POST": "admin"},
    "labels": {"GET": "admin", "POST": "admin"},
    "folder-labels": {"POST": "admin"},
    "table-columns": {"POST": "admin"},
    "close-batch": {"POST": "admin"},
    "api-labels": {"GET": "admin", "POST": "admin"},
    "api-mapping": {"GET": "admin"},
    "api-code-files": {"GET": "admin"},
    "api-undo-code-file": {"POST": "admin"},
}
