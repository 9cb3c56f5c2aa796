"""What the coordinates in a table mean: a user's own, 3D Slicer's, napari's or Fiji's."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from delineo.core.errors import InputError
from delineo.core.geometry import Floats
from delineo.core.image import Image
from delineo.core.lengths import conversion
from delineo.io.points import markups as slicer
from delineo.io.points.clicks import Clicks, indices_of, nearest, volume_shape
from delineo.io.points.heads import FCSV_HEADER, PIXELS, SYSTEMS, Heads
from delineo.io.points.sheet import Sheet
from delineo.io.points.table import Table

_FCSV_STATUS = 14  # a column with no head, where 2 means that the point is defined
_FIJI_SUMMARY = ("Mean", "SD", "Min", "Max")


def read_table(text: str, image: Image) -> Clicks:
    sheet = Sheet.find(text, lambda cells: bool(Heads(cells).systems))
    if sheet is None:
        raise InputError(
            "no line names the columns of coordinates: put a header such as x,y,z,label above them"
        )
    sheet = sheet.with_units_in_heads()
    heads = Heads(sheet.heads)
    system, *others = heads.systems
    if others:
        first, second = (", ".join(SYSTEMS[each][:2]) for each in (system, others[0]))
        raise InputError(f"it has columns {first} and also {second}: keep one set of coordinates")
    if FCSV_HEADER.match(sheet.heads[0]):
        return _fcsv(sheet, heads, image)
    sheet.require_aligned()
    if system in ("LPS", "RAS"):
        if "defined" in heads:
            states = sheet.cells(heads.column("defined"))
            sheet = sheet.keep([not re.fullmatch(r"(?i)0([.,]0*)?|false", each) for each in states])
        return _slicer(Table(sheet, heads, image, SYSTEMS[system]), system)
    if system == "napari":
        return _napari(sheet, heads, image)
    if system == "xyz" and "z" not in heads and _is_fiji(sheet, heads):
        return _fiji(sheet, heads, image)
    if system == "xyz" and "z" not in heads and "slice" in heads:
        raise InputError(
            "the column slice may count from 0 or from 1: head it z if from 0, "
            "or use Fiji's heads X, Y, Slice if from 1"
        )
    return _plain(Table(sheet, heads, image, SYSTEMS[system]), system)


def _plain(table: Table, system: str) -> Clicks:
    image, values = table.image, table.values
    if set(table.units) - {None, PIXELS}:
        if system != "xyz":
            raise InputError(f"{', '.join(SYSTEMS[system])} count pixels: head lengths x, y, z")
        if len(table.units) < image.geometry.ndim:
            raise InputError("the slice lies in a 3D world: add a column headed z, with its unit")
        remedy = "x, y, z in a unit of length are LPS, so head RAS coordinates r, a, s"
        return table.clicks(indices_of(table.lengths(), image), remedy, table.labels())
    remedy = "count pixels and frames from 0"
    if system == "xyz" and PIXELS not in table.units and (image.unit or image.geometry.placed):
        remedy += f", or head world coordinates x ({image.unit or 'mm'}) and so on"
        is_odd = (values % 1 != 0) | (values < 0)
        _require_one_reading(table, indices_of(values, image), is_odd.any(axis=1))
    return table.clicks(values[:, ::-1], remedy, table.labels())


def _require_one_reading(
    table: Table, as_lengths: Floats, is_doubtful: NDArray[np.bool_] | bool
) -> None:
    differs = (nearest(as_lengths) != nearest(table.values[:, ::-1])).any(axis=1)
    if (rows := np.flatnonzero(differs & is_doubtful)).size:
        head, unit = table.sheet.heads[table.heads.column("x")], table.image.unit or "mm"
        raise InputError(
            f"{table.where(rows[0])} may be in pixels or in {unit}: "
            f"head the columns {head} (px) or {head} ({unit}), and so on"
        )


def _fcsv(sheet: Sheet, heads: Heads, image: Image) -> Clicks:
    stated = re.search(r"(?i)CoordinateSystem\s*=\s*(\w+)", sheet.title)
    code = stated[1] if stated else "RAS"
    sheet = sheet.keep([state not in ("0", "1", "3") for state in sheet.cells(_FCSV_STATUS)])
    system = {"0": "RAS", "1": "LPS", "2": "IJK"}.get(code, code)
    return _slicer(Table(sheet, heads, image, SYSTEMS["xyz"]), system)


def _slicer(table: Table, system: str) -> Clicks:
    image = table.image
    world = table.lengths() if any(table.units) else table.values * conversion("mm", image.unit)
    # The other columns, such as an id for each point, say nothing of labels.
    labels = (
        table.numbers.or_text(table.heads.column("label"))
        if "label" in table.heads
        else table.labels()
    )
    return table.clicks(
        indices_of(slicer.in_lps(world, system), image),
        slicer.REMEDY,
        [slicer.label_of(each) if isinstance(each, str) else each for each in labels],
    )


def _napari(sheet: Sheet, heads: Heads, image: Image) -> Clicks:
    if "shapetype" in heads:
        raise InputError("it holds napari's shapes: save a points layer, or a labels layer as TIFF")
    axes = [name for name in (f"axis{n}" for n in range(len(heads.names))) if name in heads]
    ndim = len(image.spatial_shape)
    if image.channel_axis is not None and len(axes) == image.data.ndim:
        del axes[image.channel_axis]  # napari showed the channels on a slider
    frame = axes.pop(0) if image.time_axis is not None and len(axes) == ndim + 1 else "frame"
    if len(axes) != ndim:
        raise InputError(f"its points are {len(axes)}D and the image {ndim}D: place them on it")
    table = Table(sheet, heads, image, axes[::-1], frame)
    remedy = "place it on this image, in a layer with the image's scale"
    return table.clicks(table.values[:, ::-1], remedy, table.labels())


def _is_fiji(sheet: Sheet, heads: Heads) -> bool:
    """One of its habits may be chance, so it takes two."""
    is_measured = "counter" in heads or ("area" in heads and "mean" in heads)
    is_capital = "X" in sheet.heads[heads.column("x")]
    is_stack = is_capital and "slice" in heads
    return is_capital + _counts_rows_from_one(sheet) + (is_measured or is_stack) > 1


def _counts_rows_from_one(sheet: Sheet) -> bool:
    """As Fiji does, where pandas would count from 0."""
    return not sheet.heads[0] and sheet.cells(0)[:1] == ["1"]


def _fiji(sheet: Sheet, heads: Heads, image: Image) -> Clicks:
    if heads.names[:2] == ["", "label"]:
        sheet = sheet.keep([label not in _FIJI_SUMMARY for label in sheet.cells(1)])
        if len({label.split(":")[0] for label in sheet.cells(1)}) == 1:
            heads = Heads(["", "", *heads.cells[2:]])  # it is the image's title
    # Fiji calls the planes of any plain stack slices.
    if image.time_axis is not None and len(image.spatial_shape) == 2 and "frame" not in heads:
        table = Table(sheet, heads, image, ("x", "y"), frame="slice")
    else:
        table = Table(sheet, heads, image, ("x", "y", "slice"))
    units = table.units[:2]
    indices = table.lengths(2) if set(units) - {None, PIXELS} else table.values.copy()
    if PIXELS not in units:
        indices[:, :2] /= image.spacing[:-3:-1]
    if not any(units):
        as_typed = table.values[:, :2]
        could_be_pixels = ((as_typed % 1 == 0) & (as_typed < volume_shape(image)[:0:-1])).all()
        is_on_grid = np.allclose(indices, np.rint(indices), atol=0.05)
        is_fijis_own = is_on_grid and _counts_rows_from_one(sheet)
        _require_one_reading(table, indices[:, ::-1], bool(could_be_pixels and not is_fijis_own))
    indices[:, 2] -= len(table.units) == 3
    labels: Sequence[float | str]
    if "counter" in heads:
        labels = [counter + 1 for counter in table.numbers.column(heads.column("counter"))]
    else:
        labels = table.labels(is_measured=True)
    remedy = (
        f"Fiji's X and Y are in {image.unit or 'pixels'}, and it counts slices and frames from 1"
    )
    return table.clicks(indices[:, ::-1], remedy, labels, first_frame=1)
