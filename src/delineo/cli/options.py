"""Gives a command the options of the methods, so that each option is written only once."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import cyclopts
import docstring_parser
from numpy.typing import ArrayLike

from delineo.core.errors import InputError
from delineo.io.formats import read

F = TypeVar("F", bound=Callable[..., Any])

_NUMBERS = {
    "spacing": "2.5 0.5 0.5",
    "box": "20 35 180 240",
    "polygon": "10,10 10,90 70,50",
    **dict.fromkeys(
        ("low", "high", "reference", "deviation"), "120, or 200 40 40 for three channels"
    ),
}


def documented_options(function: Callable[..., Any]) -> list[tuple[inspect.Parameter, str]]:
    """The keyword-only parameters, each with what the docstring says of it."""
    parsed = docstring_parser.parse(function.__doc__ or "", docstring_parser.Style.NUMPYDOC)
    texts = {each.arg_name: " ".join((each.description or "").split()) for each in parsed.params}
    parameters = inspect.signature(function).parameters.values()
    return [(each, texts[each.name]) for each in parameters if each.kind is each.KEYWORD_ONLY]


def with_options_of(
    functions: Iterable[Callable[..., Any]], only: Sequence[str] | None = None
) -> Callable[[F], F]:
    """Replace a command's `**options` by the options of `functions`. Arrays become paths."""
    added = {
        option.name: option.replace(annotation=_on_command_line(option, text))
        for function in functions
        for option, text in documented_options(function)
        if only is None or option.name in only
    }

    def decorate(command: F) -> F:
        signature = inspect.signature(command)
        own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
        command.__signature__ = signature.replace(parameters=[*own, *added.values()])  # type: ignore[attr-defined]
        command.__annotations__ |= {name: each.annotation for name, each in added.items()}
        return command

    return decorate


def read_files(options: dict[str, Any]) -> dict[str, Any]:
    """The options, with the images that their paths name."""
    return options | {
        name: read(path, labels=name == "mask") for name, path in paths(options).items()
    }


def paths(options: dict[str, Any]) -> dict[str, Path]:
    return {name: value for name, value in options.items() if isinstance(value, Path)}


def _on_command_line(option: inspect.Parameter, text: str) -> Any:
    # Defaults differ from method to method, and `delineo methods` lists them.
    common = cyclopts.Parameter(help=text, group="Options of the method", show_default=False)
    if option.default is True:
        return Annotated[bool, common, cyclopts.Parameter(negative=f"--no-{option.name}")]
    if option.name in _NUMBERS:
        converter = functools.partial(_numbers, option.name)
        numbers = cyclopts.Parameter(converter=converter, consume_multiple=True)
        return Annotated[list[float] | None, common, numbers]
    return Annotated[
        Path | None if option.annotation == ArrayLike | None else option.annotation, common
    ]


def _numbers(name: str, _type: Any, tokens: Sequence[cyclopts.Token]) -> list[float] | float:
    """Takes `3 1 1`, `3,1,1`, pairs such as `10,10 10,90`, or one number."""
    text = " ".join(token.value for token in tokens)
    words = text.split()
    # Among the spacings of several axes, a comma can only be a decimal one.
    is_split = len(words) == 1 or name != "spacing"
    try:
        values = [float(word) for word in (text.replace(",", " ").split() if is_split else words)]
    except ValueError:
        raise InputError(f"{name} is {text}: give numbers, as in {_NUMBERS[name]}") from None
    return values[0] if len(values) == 1 else values
