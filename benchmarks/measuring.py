"""Measuring, splitting and meshing beside scikit-image, SimpleITK and PoreSpy."""

import tempfile

import numpy as np

import delineo as dl
from benchmarks import problems
from benchmarks.grains import ball, packed_spheres
from benchmarks.harness import DATA, command, heading, measure, row

# Those of our columns that it has. It has no surface area, and no contacts.
_PROPERTIES = (
    "label", "area", "centroid", "equivalent_diameter_area", "axis_major_length",
    "axis_minor_length", "euler_number", "intensity_mean", "intensity_std", "intensity_min",
    "intensity_max",
)  # fmt: skip


def measuring():
    import SimpleITK as sitk
    from skimage.measure import regionprops_table

    heading("Measuring, 256³", "case", "objects", "ours, s", "scikit-image, s", "ratio",
            "ours without values, s", "SimpleITK, s", "ratio")  # fmt: skip
    cases = {
        "packed": ((4.5, 7.3), 0.55),
        "sparse": ((3, 5), 0.18),
        "packed, 2:1 voxels": ((6, 9), 0.55),
    }
    for name, (radii, filled) in cases.items():
        spacing = (2.0, 1.0, 1.0) if "2:1" in name else (1.0, 1.0, 1.0)
        labels = packed_spheres((256,) * 3, radii, spacing, filled=filled)
        image = np.random.default_rng(0).integers(0, 4096, labels.shape, np.uint16)
        theirs, shapes = sitk.GetImageFromArray(labels), sitk.LabelShapeStatisticsImageFilter()
        theirs.SetSpacing(spacing[::-1])
        dl.measure(labels[:9], image[:9])
        own = measure(lambda a=labels, b=image, s=spacing: dl.measure(a, b, spacing=s))
        bare = measure(lambda a=labels, s=spacing: dl.measure(a, spacing=s))
        table = measure(
            lambda a=labels, b=image, s=spacing: regionprops_table(a, b, _PROPERTIES, spacing=s)
        )
        itk = measure(lambda a=theirs, f=shapes: f.Execute(a))
        if not np.allclose(own.result["volume"], table.result["area"]):
            raise SystemExit(f"{name}: the volumes differ")
        row(name, len(own.result["label"]), f"{own.seconds:.3f}", f"{table.seconds:.1f}",
            f"{table.seconds / own.seconds:.0f}", f"{bare.seconds:.3f}", f"{itk.seconds:.2f}",
            f"{itk.seconds / bare.seconds:.1f}")  # fmt: skip


def spheres():
    radii = 10, 20, 40
    heading("Spheres: the mean and the worst error of 20 placements, %", "spacing",
            *(f"{what}, radius {r}" for r in radii for what in ("area", "volume")))  # fmt: skip
    for spacing in ((1, 1, 1), (2, 1, 1), (3, 1, 1), (1, 2, 3), (5, 1, 1)):
        cells = []
        for r in radii:
            tables = [dl.measure(ball(r, spacing, rng), spacing=spacing) for rng in range(20)]
            for name, true in (
                ("surface_area", 4 * np.pi * r**2),
                ("volume", 4 / 3 * np.pi * r**3),
            ):
                errors = np.array([100 * (table[name][0] / true - 1) for table in tables])
                cells.append(f"{errors.mean():+.2f}, {np.abs(errors).max():.2f}")
        row(" × ".join(map(str, spacing)), *cells)


def splitting():
    import porespy

    porespy.settings.tqdm["disable"] = True
    heading("Splitting", "case", "objects", "ours", "SNOW", "ours, s", "bytes a voxel", "SNOW, s",
            "ratio")  # fmt: skip
    cases = {
        "radius 10, 128³": (128, (10, 10), 0.1),
        "radii 4 to 6, 128³": (128, (4, 6), 0.1),
        "radii 6 to 12, 256³": (256, (6, 12), 0.05),
        "radii 10 to 25, 256³": (256, (10, 25), 0.1),
        "radii 8 to 12, pressed, 200³": (200, (8, 12), 0.2),
    }
    masks = {}
    for name, (side, radii, overlap) in cases.items():
        truth = packed_spheres((side,) * 3, radii, overlap=overlap, rng=1)
        masks[name] = truth > 0, len(np.unique(truth)) - 1
    cement = dl.segment(dl.read(DATA / "microct" / "cement.tif"), classes=2)
    masks["the pores of cement"] = cement.labels == 1, ""
    masks["the solid of cement"] = cement.labels == 2, ""
    for function in (dl.split, porespy.filters.snow_partitioning):
        function(masks["radius 10, 128³"][0][:64, :64, :64].copy())
    for name, (mask, count) in masks.items():
        own = measure(lambda mask=mask: dl.split(mask))
        snow = measure(lambda mask=mask: porespy.filters.snow_partitioning(mask))
        row(name, count, own.result.labels.max(), snow.result.regions.max(), f"{own.seconds:.2f}",
            round(own.peak_bytes / mask.size), f"{snow.seconds:.1f}",
            f"{snow.seconds / own.seconds:.1f}")  # fmt: skip


def commands():
    heading("From Python and the command line", "input", "step", "Python, s", "bytes a voxel",
            "command line, s")  # fmt: skip
    for side in (128, 384):
        pores = dl.segment(problems.cube("bone", side), classes=2).labels == 1
        objects = dl.split(pores)
        steps = {
            "split pores.tif -o out.tif": lambda pores=pores: dl.split(pores),
            "measure objects.tif -o out.csv": lambda a=objects: dl.measure(a).overall,
            "measure objects.tif --report out.html": None,
            "mesh pores.tif -o out.stl": lambda pores=pores: dl.mesh(pores),
            "score objects.tif truth.tif": lambda a=objects: dl.score(a, np.roll(a, 1, 0)).overall,
        }
        with tempfile.TemporaryDirectory() as folder:
            files = {"pores": pores, "objects": objects, "truth": np.roll(objects, 1, 0)}
            for name, labels in files.items():
                dl.write(f"{folder}/{name}.tif", labels)
            for line, call in steps.items():
                seconds = min(command(folder, *line.split()) for _ in range(2))
                run = call and measure(call)
                own = (f"{run.seconds:.2f}", round(run.peak_bytes / side**3)) if run else ("", "")
                step = "report" if "--report" in line else line.split()[0]
                name = f"bone, {side}³, {len(objects.counts):,} objects"
                row(name, step, *own, f"{seconds:.2f}")
