"""The values of a header's attributes."""

import functools
import math
from typing import Any

from pydicom import Dataset
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag

from delineo.core.errors import InputError

_NUMERALS = {"DS", "IS"}
_ASCII = {"CS", "DA", "DT", "TM", "UI", *_NUMERALS}


def values(dataset: Dataset, keyword: str) -> tuple[Any, ...]:
    """The attribute's numbers, strings or items; none if it is absent or empty."""
    tag, vr = _definition(keyword)
    element = dataset.get_item(tag, keep_deferred=True)
    if element is None:
        return ()
    # The usual kinds skip pydicom's conversion, which is slow, and quotes values in its warnings.
    if vr == "US" and isinstance(element, RawDataElement) and element.value and element.length == 2:
        return (int.from_bytes(element.value, "little" if element.is_little_endian else "big"),)
    if vr in _ASCII and isinstance(element.value, bytes):
        text = element.value.decode("latin-1").strip("\0 ")
        parts = [part.strip() for part in text.split("\\")] if text else []
        return tuple(_number(part, keyword) for part in parts) if vr in _NUMERALS else tuple(parts)
    try:
        value = dataset[tag].value
    except Exception:  # pydicom's message may quote the header
        raise _garbled(keyword) from None
    if isinstance(value, MultiValue | list) or vr == "SQ":
        return tuple(value)
    return () if value in (None, "") else (value,)


def value(dataset: Dataset, keyword: str, default: Any = None) -> Any:
    """The first of the attribute's values."""
    return next(iter(values(dataset, keyword)), default)


@functools.cache
def _definition(keyword: str) -> tuple[BaseTag, str]:
    return Tag(keyword), dictionary_VR(keyword)


def _number(text: str, keyword: str) -> float:
    try:
        number = float(text.replace(",", "."))  # some writers follow their locale
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise _garbled(keyword)
    return number


def _garbled(keyword: str) -> InputError:
    return InputError(f"its {keyword} is damaged: copy or export it again")
