"""What `segment` prints when it is done."""

from pathlib import Path
from typing import Any

from delineo.cli.terminal import print_json, print_table, printable
from delineo.core.figures import figure
from delineo.core.lengths import millilitres
from delineo.core.results import Segmentation

_MOST_ROWS = 64


def print_summary(
    result: Segmentation, output: Path, preview: Path | None, seconds: float, as_json: bool
) -> None:
    geometry = result.geometry
    counts, fractions = result.counts, result.fractions
    frames = len(result.labels) if result.labels.ndim > geometry.ndim else 1
    if frames > 1:
        counts = {label: round(count / frames) for label, count in counts.items()}
    is_scaled = geometry.unit or geometry.pixel_size != 1
    unit = f"{geometry.unit or 'unit'}^{geometry.ndim}" if is_scaled else "pixels"
    labels: list[dict[str, Any]] = [
        {
            "label": label,
            **({"name": result.names[label]} if label in result.names else {}),
            "pixels": n,
            "volume": n * geometry.pixel_size,
            "fraction": fractions[label],
        }
        for label, n in counts.items()
    ]
    if as_json:
        facts = (
            "method",
            "energy",
            "bound",
            "gap",
            "converged",
            "thresholds",
            "non_finite",
            "unreached",
        )
        print_json(
            {
                **{name: getattr(result, name) for name in facts},
                "frames": frames,
                "seconds": round(seconds, 3),
                "output": str(output),
                "preview": preview and str(preview),
                "volume_unit": unit,
                "labels": labels,
            }
        )
        return

    is_volume = geometry.ndim == 3
    columns = {
        "label": [f"{label} {result.names.get(label, '')}".strip() for label in counts],
        "voxels" if is_volume else "pixels": [f"{count:,}" for count in counts.values()],
    }
    sizes = [each["volume"] for each in labels]
    if is_scaled:
        columns[f"{'volume' if is_volume else 'area'} ({unit})"] = [figure(each) for each in sizes]
    if factor := millilitres(geometry.unit, geometry.ndim):
        columns["mL"] = [figure(each * factor) for each in sizes]
    columns["share"] = [f"{each['fraction']:.1%}" for each in labels]
    print_table([list(columns), *zip(*columns.values(), strict=True)][: 1 + _MOST_ROWS], align=">")
    if len(counts) > _MOST_ROWS:
        print(f"and {len(counts) - _MOST_ROWS:,} more labels, which --json lists")
    if frames > 1:
        print(f"as means over {frames} frames; --table gives each")
    if result.thresholds:
        print("thresholds:", *(f"{each:.7g}" for each in result.thresholds))
    written = " and ".join(str(path) for path in (output, preview) if path)
    print(printable(f"{result.method} wrote {written} in {seconds:.1f} s"))
