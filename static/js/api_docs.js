const csrfToken = document.querySelector("[name=csrfmiddlewaretoken]").value;

SwaggerUIBundle({
  url: "/api/v1/schema/",
  dom_id: "#api",
  validatorUrl: null, // Its default would send our schema to another site.
  requestInterceptor: (request) => ({ ...request, headers: { ...request.headers, "X-CSRFToken": csrfToken } }),
});
