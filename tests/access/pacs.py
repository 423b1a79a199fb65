LEAST_ROLE = {
    "pacs": {"GET": "admin", "POST": "admin"},
    "pacs-search": {"GET": "admin", "POST": "admin"},
    "pacs-reports": {"GET": "admin", "POST": "admin"},
    "pacs-settings": {"GET": "admin", "POST": "admin"},
    "pacs-stop": {"POST": "admin"},
    "pacs-remove": {"POST": "admin"},
    "api-pacs-servers": {"GET": "admin", "POST": "admin"},
    "api-pacs-server": {"GET": "admin", "PUT": "admin", "DELETE": "admin"},
    "api-pacs-studies": {"GET": "admin"},
    "api-pacs-pull": {"POST": "admin"},
    "api-pacs-reports": {"POST": "admin"},
    "api-pacs-stop": {"POST": "admin"},
}
