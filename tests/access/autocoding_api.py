LEAST_ROLE = {
    "api-autocoding-runs": {"GET": "reader", "POST": "reviewer"},
    "api-autocoding-run": {"GET": "reader"},
    "api-autocoding-stop": {"POST": "reviewer"},
    "api-autocoding-undo": {"POST": "reviewer"},
}
