LEAST_ROLE = {
    "leave-bulk": {"POST": "reader"},
}
