"""Gives a command the options of the methods, so that each option is written only once."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import cyclopts
import docstring_parser
from numpy.typing import ArrayLike

from delineo.core.errors import InputError

F = TypeVar("F", bound=Callable[..., Any])


def documented_options(function: Callable[..., Any]) -> list[tuple[inspect.Parameter, str]]:
    """The keyword-only parameters, each with what the docstring says of it."""
    parsed = docstring_parser.parse(function.__doc__ or "", docstring_parser.Style.NUMPYDOC)
    texts = {each.arg_name: " ".join((each.description or "").split()) for each in parsed.params}
    parameters = inspect.signature(function).parameters.values()
    return [(each, texts[each.name]) for each in parameters if each.kind is each.KEYWORD_ONLY]


def with_options_of(functions: Iterable[Callable[..., Any]]) -> Callable[[F], F]:
    """Replace a command's `**options` by the options of `functions`. Arrays become paths."""
    added = {
        option.name: option.replace(annotation=_on_command_line(option, text))
        for function in functions
        for option, text in documented_options(function)
    }

    def decorate(command: F) -> F:
        signature = inspect.signature(command)
        own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
        command.__signature__ = signature.replace(parameters=[*own, *added.values()])  # type: ignore[attr-defined]
        command.__annotations__ |= {name: each.annotation for name, each in added.items()}
        return command

    return decorate


def _on_command_line(option: inspect.Parameter, text: str) -> Any:
    common = cyclopts.Parameter(help=text, group="Options of the method")
    if option.name == "spacing":
        numbers = cyclopts.Parameter(converter=_numbers, consume_multiple=True)
        return Annotated[list[float] | None, common, numbers]
    return Annotated[
        Path | None if option.annotation == ArrayLike | None else option.annotation, common
    ]


def _numbers(_type: Any, tokens: Sequence[cyclopts.Token]) -> list[float] | float:
    """Takes `3 1 1`, `3,1,1` or one number for all axes."""
    words = [token.value for token in tokens]
    try:
        values = [float(word) for word in (words[0].split(",") if len(words) == 1 else words)]
    except ValueError:
        raise InputError(f"spacing is {' '.join(words)}: give numbers, as in 2.5 0.5 0.5") from None
    return values[0] if len(values) == 1 else values
