"""The OpenAPI document, and the page that shows it."""

from importlib.resources import files
from typing import Any

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from avowal.api.fields import AnalyzeForm, BeliefForm, Form, SincerityForm
from avowal.api.problems import Problem

Schema = dict[str, Any]
# Each task's form, by its path.
_FORMS: dict[str, type[Form]] = {"/belief": BeliefForm, "/sincerity": SincerityForm, "/analyze": AnalyzeForm}


def complete_document(app: FastAPI, has_api_key: bool) -> None:
    """Adds what FastAPI cannot infer, since the routes read their own bodies."""
    document = app.openapi()
    schemas, paths = document["components"]["schemas"], document["paths"]
    schemas["Problem"] = Problem.model_json_schema()

    def add_schema(schema: Schema, name: str) -> Schema:
        schemas[name] = schema | {"title": name}
        return {"$ref": f"#/components/schemas/{name}"}

    def set_body(path: str, content: dict[str, Schema]) -> None:
        paths[path]["post"]["requestBody"] = {"required": True, "content": content}

    for path, form in _FORMS.items():
        task, schema = path[1:].title(), _build_form_schema(form)
        content: dict[str, Schema] = {"multipart/form-data": {"schema": add_schema(schema, f"{task}Form")}}
        set_body(path, content)
        if form is AnalyzeForm:
            set_body(f"{path}/json", content)
            continue
        audio = {"type": "string", "contentEncoding": "base64", "description": "The file's content, in base64."}
        item = add_schema(schema | {"properties": schema["properties"] | {"audio": audio}}, f"{task}Request")
        content["application/json"] = {"schema": item, "example": {"audio": ""}}
        batch = {"type": "object", "properties": {"items": {"type": "array", "items": item}}, "required": ["items"]}
        example = {"items": [{"audio": ""}]}
        set_body(
            f"{path}/batch",
            {"application/json": {"schema": add_schema(batch, f"{task}BatchRequest"), "example": example}},
        )
        if form is SincerityForm:
            content["application/octet-stream"] = {"schema": {"type": "string", "format": "binary"}}
    if has_api_key:
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}]


def mount_swagger_assets(app: FastAPI) -> None:
    app.mount("/swagger", StaticFiles(directory=str(files("fastapi_swagger") / "resources")))


def _build_form_schema(form: type[Form]) -> Schema:
    schema = form.model_json_schema()
    for field in schema["properties"].values():
        del field["title"]
        if not field.get("default"):
            field.pop("default", None)
    return schema
