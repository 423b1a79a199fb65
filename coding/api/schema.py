"""Adds the error responses, the minimum role and token authentication to the OpenAPI schema."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema

from coding.api.access import required_role
from coding.api.errors import ErrorSerializer


class SchemaWithErrors(AutoSchema):
    def _get_response_bodies(self, direction: Any = "response") -> dict[str, Any]:
        error = {"application/json": {"schema": self.resolve_serializer(ErrorSerializer(), "response").ref}}
        refusals = {"4XX": "The request was refused.", "503": "The database, storage or model cannot be used for now."}
        errors = {status: {"description": meaning, "content": error} for status, meaning in refusals.items()}
        return super()._get_response_bodies(direction) | errors

    def get_description(self) -> str:  # type: ignore[override]
        role = required_role(self.view, self.method)
        return f"{super().get_description()}\n\nMinimum role: {role}.".strip()


class BearerTokenScheme(OpenApiAuthenticationExtension):
    target_class = "coding.api.access.BearerToken"
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
