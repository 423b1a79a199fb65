LEAST_ROLE = {
    "code-files": {"GET": "admin"},
    "undo-code-file": {"POST": "admin"},
    "api-code-files": {"GET": "admin"},
    "api-undo-code-file": {"POST": "admin"},
}
