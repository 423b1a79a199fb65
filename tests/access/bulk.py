LEAST_ROLE = {
    "decide-automatic": {"POST": "reader"},
    "autocoding-runs": {"GET": "reader"},
    "autocoding-run": {"GET": "reader"},
    "start-autocoding": {"POST": "reviewer"},
    "stop-autocoding": {"POST": "reviewer"},
    "take-back-autocoding": {"POST": "reviewer"},
}
