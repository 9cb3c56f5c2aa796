"""What a function's docstring says of it, for the fronts that show its options."""

import inspect
from collections.abc import Callable
from typing import Any

import docstring_parser


def summary_of(function: Callable[..., Any]) -> str:
    return (inspect.getdoc(function) or "").partition("\n")[0]


def documented_parameters(function: Callable[..., Any]) -> dict[str, str]:
    parsed = docstring_parser.parse(function.__doc__ or "", docstring_parser.Style.NUMPYDOC)
    return {each.arg_name: " ".join((each.description or "").split()) for each in parsed.params}


def documented_options(function: Callable[..., Any]) -> list[tuple[inspect.Parameter, str]]:
    """The keyword-only parameters, each with what the docstring says of it."""
    texts, parameters = documented_parameters(function), inspect.signature(function).parameters
    return [(p, texts[p.name]) for p in parameters.values() if p.kind is p.KEYWORD_ONLY]
