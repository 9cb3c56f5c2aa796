"""All that a user has said about an image, at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delineo.core.errors import InputError
from delineo.core.legend import Colour
from delineo.core.options import checked_options
from delineo.segmentation.classifier import as_classifier
from delineo.segmentation.methods import METHODS, resolve
from delineo.segmentation.splitting import split

#: Among corrections, 0 means that there is none, and this that the pixel is to have no label.
CLEARED = 65535
#: The options of `segment` that go with any method.
GENERAL = ("each_slice", "texture", "texture_scale")

_OF_ANY_METHOD = (*GENERAL, "unit")


@dataclass(frozen=True, eq=False)
class Project:
    """Nothing in it changes, so another thread may solve or save it. An edit makes a new one,
    which shares the parts that stayed.
    """

    seeds: NDArray[np.unsignedinteger[Any]]
    corrections: NDArray[np.uint16] | None = None
    method: str = "auto"
    options: Mapping[str, Any] = field(default_factory=dict)
    splitting: Mapping[str, Any] | None = None  # the options of `split`
    merges: tuple[tuple[int, int], ...] = ()  # flat indices, which outlast the objects' ids
    names: Mapping[int, str] = field(default_factory=dict)
    colours: Mapping[int, Colour] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for array in (self.seeds, self.corrections):
            if array is not None:
                array.flags.writeable = False


def settings(method: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """With the name of the method that `auto` stands for, and without the options that are None."""
    general = {name: options[name] for name in _OF_ANY_METHOD if options.get(name) is not None}
    function, own = resolve(method, {k: v for k, v in options.items() if k not in _OF_ANY_METHOD})
    if "model" in own:  # so that the project holds it, whatever becomes of its file
        own["model"] = as_classifier(own["model"])
    name = next(name for name, each in METHODS.items() if each is function)
    return {"method": name, "options": own | general}


def split_options(options: dict[str, Any]) -> dict[str, Any]:
    if "spacing" in (own := checked_options("split", options, {"split": split})):
        raise InputError("spacing is the session's: give it to configure")
    return own
