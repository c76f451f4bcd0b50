"""Runs a pydantic model over a document, and words its errors for the person who wrote the document."""

from collections.abc import Iterator
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from extproc.policy.errors import Location, PolicyError, Problem, choices

MAX_PROBLEMS = 200

_MAPPING = "must be a mapping of keys to values"
_LIST = "must be a list, such as [a, b]"
_WORDING = {
    "missing": "is required",
    "model_type": _MAPPING,
    "dict_type": _MAPPING,
    "list_type": _LIST,
    "tuple_type": _LIST,
    "set_type": _LIST,
    "frozen_set_type": _LIST,
    "string_type": "must be text; put it in quotes",
    "int_parsing": "must be a whole number, in digits only",
    "float_parsing": "must be a number, in digits with a decimal point",
    "bool_parsing": "must be true or false",
    "too_long": "can have at most {max_length} entries, and has {actual_length}",
    "too_short": "needs at least {min_length}, and has {actual_length}",
    "string_too_long": "can have at most {max_length} characters",
    "string_too_short": "needs {min_length} or more characters",
}


def validated[Model: BaseModel](model: type[Model], document: Any, file: str, context: Any = None) -> Model:
    """Return `document` as `model`. A number where text belongs is made text, in `document` itself."""
    while True:
        try:
            return model.model_validate(document, context=context)
        except ValidationError as error:
            details = error.errors(include_url=False)
        if not sum(_quote_number(document, detail) for detail in details):
            problems = list(_problems(model, document, details[:MAX_PROBLEMS], file, context))
            if len(details) > MAX_PROBLEMS:
                problems.append(Problem(file, (), f"and {len(details) - MAX_PROBLEMS:,} more errors"))
            raise PolicyError(problems)


def _quote_number(document: Any, detail: ErrorDetails) -> bool:
    if detail["type"] != "string_type":
        return False
    steps = list(_follow(document, detail["loc"]))
    if not steps:
        return False
    holder, key = steps[-1]
    if type(holder[key]) not in (int, float):
        return False
    holder[key] = str(holder[key])
    return True


def _follow(node: Any, location: Location) -> Iterator[tuple[Any, str | int]]:
    """Yield each container and key on the way. Pydantic adds steps of its own, which the document lacks."""
    for step in location:
        in_list = isinstance(node, list) and isinstance(step, int) and step < len(node)
        if in_list or (isinstance(node, dict) and step in node):
            yield node, step
            node = node[step]


def _problems(
    model: type[BaseModel], document: Any, details: list[ErrorDetails], file: str, context: Any
) -> Iterator[Problem]:
    parents = {detail["loc"][:-1] for detail in details}
    for detail in details:
        kind, location = detail["type"], detail["loc"]
        steps = list(_follow(document, location))
        written = tuple(step for _, step in steps)
        if kind == "too_short" and location in parents:
            continue  # Pydantic counts only the entries that passed.
        if kind == "extra_forbidden":
            message = f"unknown key; {choices(str(location[-1]), _keys_beside(model, steps, context))}"
        elif kind in _WORDING:
            message = _WORDING[kind].format_map(detail.get("ctx", {}))
        else:
            message = detail["msg"].removeprefix("Value error, ").replace("Input should be", "must be")
        if detail["input"] is None and kind.endswith("_type"):
            message = "has no value"
        reached = steps[-1][0][steps[-1][1]] if steps else document
        left_out = isinstance(reached, dict) and written == location[:-1] and location[-1:] != ("[key]",)
        yield Problem(file, location if left_out or kind == "missing" else written, message)


def _keys_beside(model: type[BaseModel], steps: list[tuple[Any, str | int]], context: Any) -> list[str]:
    """Return the keys that the mapping at the end of `steps` may have."""
    named_entry = False
    for holder, step in steps[:-1]:
        if named_entry or step not in model.model_fields:
            named_entry = False
        elif step == "settings" and "check" in model.model_fields:
            model = context.checks[str(holder["check"]).strip().lower()].Settings
        else:
            annotation = model.model_fields[str(step)].annotation
            model, named_entry = _model_in(annotation) or model, get_origin(annotation) is dict
    return list(model.model_fields)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
