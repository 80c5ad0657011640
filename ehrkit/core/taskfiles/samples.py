"""What users start from: the gallery of task files, and the JSON Schema for their editors."""

import json
from importlib.resources import files

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.yaml_files import parse
from ehrkit.core.base.yaml_forms import nearest
from ehrkit.core.taskfiles.definition import Definition


def gallery() -> dict[str, str]:
    """Each file's text, by its name."""
    found = sorted(files(__package__).joinpath("gallery").iterdir(), key=str)
    return {file.name.removesuffix(".yaml"): file.read_text(encoding="utf-8") for file in found}


def questions() -> dict[str, str]:
    return {name: parse(text).plain()["question"] for name, text in gallery().items()}


def sample(name: str) -> str:
    texts = gallery()
    if (text := texts.get(name.removesuffix(".yaml"))) is None:
        raise EhrkitError(f"The gallery has no file {name!r}. {nearest(name, texts)}")
    return text


def json_schema() -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    schema = dialect | Definition.model_json_schema() | {"title": "ehrkit task file"}
    return json.dumps(schema, indent=1) + "\n"
