"""The OpenAPI schema as a plain page, which needs no script and no network."""

import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup, escape

Schema = dict[str, Any]


def reference_page(document: Schema) -> str:
    """Render an OpenAPI document."""
    models = document["components"]["schemas"]
    operations = [
        {
            **operation,
            "method": method.upper(),
            "path": path,
            "fields": [*_parameters(operation), *_form_fields(operation, models)],
            "answer": _answer(operation["responses"]["200"]["content"]),
        }
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]
    forms = {_form_name(operation) for operation in operations}
    answers = [
        {**model, "name": name, "fields": _fields(model)}
        for name, model in models.items()
        if name not in forms
    ]
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")), autoescape=True
    )
    templates.filters.update(kind=_kind, prose=_prose)
    page = templates.get_template("reference.html")
    return page.render(info=document["info"], operations=operations, answers=answers)


def _parameters(operation: Schema) -> list[Schema]:
    return [
        {**each["schema"], "name": each["name"], "needed": each["required"]}
        for each in operation.get("parameters", [])
    ]


def _form_name(operation: Schema) -> str | None:
    body = operation.get("requestBody")
    return body and body["content"]["multipart/form-data"]["schema"]["$ref"].rpartition("/")[2]


def _form_fields(operation: Schema, models: Schema) -> list[Schema]:
    return _fields(models[name]) if (name := _form_name(operation)) else []


def _fields(model: Schema) -> list[Schema]:
    return [
        {**field, "name": name, "needed": name in model.get("required", [])}
        for name, field in model["properties"].items()
    ]


def _answer(content: Schema) -> Schema:
    ((media_type, body),) = content.items()
    return body.get("schema") or {"type": media_type}


def _kind(schema: Schema, request: bool = False) -> Markup:
    if reference := schema.get("$ref"):
        return Markup('<a href="#{0}">{0}</a>').format(reference.rpartition("/")[2])
    if choices := schema.get("anyOf"):
        # A form cannot say null: it leaves the field out.
        sent = (choice for choice in choices if not (request and choice.get("type") == "null"))
        return Markup(" or ").join(map(_kind, sent))
    if values := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return Markup(" or ").join(f'"{value}"' for value in values)
    if parts := schema.get("prefixItems"):
        return Markup("[{}]").format(Markup(", ").join(map(_kind, parts)))
    if items := schema.get("items"):
        return Markup("list of {}").format(_kind(items))
    if "maximum" in schema:
        return escape(f"{schema['minimum']:.0f} to {schema['maximum']:,.0f}")
    return escape("file" if "contentMediaType" in schema else schema.get("format", schema["type"]))


def _prose(text: str) -> Markup:
    return Markup(re.sub(r"`(.+?)`", r"<code>\1</code>", str(escape(text))))
