"""Real images with strokes and truth. In the truth 1 is the background, and 0 is not scored."""

import itertools

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_multiotsu

import delineo as dl
from benchmarks import problems
from benchmarks.harness import DATA
from benchmarks.strokes import dice, few_strokes, thin_strokes


def mean_dice(labels, truth):
    """Over the labels but the background."""
    scored = truth > 0
    return np.mean([dice((labels == n) & scored, truth == n) for n in np.unique(truth[truth > 1])])


def pairs(name, part=slice(None)):
    for path in sorted((DATA / name / "images").iterdir())[part]:
        (truth,) = (DATA / name / "truth").glob(f"{path.name.split('.')[0]}.*")
        yield dl.read(path), dl.read(truth, labels=True).data


def _touching_all(truth, **options):
    """The first draw of lines, from a seed that the defaults never saw, to meet every label."""
    for seed in itertools.count(100):
        strokes = thin_strokes(truth, seed=seed, **options)
        if np.isin(np.unique(truth[truth > 0]), strokes).all():
            return strokes
    raise AssertionError


def photographs():
    for _, image, seeds, truth in problems.photographs():
        yield image, seeds, np.where(truth == 255, 2, truth == 0)


def horses():
    for index, (image, mask) in enumerate(pairs("horses")):
        truth = np.uint8(1) + (mask > 0)
        yield image, few_strokes(truth, {1: 3, 2: 2}, seed=100 + index, width=3), truth


def brain_tissues(margin=1):
    for image, tissues in pairs("brain_ibsr"):
        truth = tissues.astype(np.uint8) + 1
        yield image, _touching_all(truth, margin=margin), truth


def abdominal_organs():
    scan, organs = (dl.read(DATA / f"abdomen/ct_3mm/{n}.nii.gz") for n in ("image", "reference"))
    truth = np.ones(organs.shape, np.uint8)
    for label, organ in enumerate((5, 1, 2, 3), 2):  # liver, spleen, kidneys
        truth[organs.data == organ] = label
    yield scan, _touching_all(truth, plane_step=6, line_step=10, axis=0), truth


def brain_structures():
    image, truth = (dl.read(DATA / f"brain_structures/{n}.nii.gz") for n in ("image", "truth"))
    yield image, _touching_all(truth.data + 1, plane_step=8, line_step=5, margin=0), truth.data + 1


def hippocampi():
    for image, parts in pairs("hippocampus", slice(20)):
        truth = np.uint8(1) + (parts > 0)
        yield image, _touching_all(truth, plane_step=10, line_step=6), truth


def lungs_and_hearts():
    for index, (image, parts) in enumerate(pairs("chest_xray", slice(30, 50))):
        yield (
            image,
            few_strokes(parts + 1, {1: 6, 2: 2, 3: 2, 4: 1}, seed=index, width=3),
            parts + 1,
        )


def nuclei(name, part=slice(None)):
    for index, (image, each) in enumerate(pairs(name, part)):
        truth = np.uint8(1) + (each > 0)
        yield image, few_strokes(truth, {1: 3, 2: 3}, seed=100 + index, width=2), truth


def phases(names=(("cement", 3), ("bone", 2), ("fibres", 2))):
    """Against thresholds, as these have no truth. The ids start at 2, so every phase is scored."""
    for name, count in names:
        scan = dl.read(DATA / f"microct/{name}.tif")
        smooth = ndimage.gaussian_filter(scan.data.astype(np.float32), 1)
        truth = (2 + np.digitize(smooth, threshold_multiotsu(smooth, count))).astype(np.uint8)
        yield scan, _touching_all(truth), truth
        yield scan, few_strokes(truth, dict.fromkeys(range(2, 2 + count), 2), seed=100), truth


SETS = {
    "photographs": photographs,
    "horses": horses,
    "brain tissues": brain_tissues,
    "brain tissues, lines up to the borders": lambda: brain_tissues(margin=0),
    "abdominal organs": abdominal_organs,
    "brain structures": brain_structures,
    "hippocampi": hippocampi,
    "lungs and hearts": lungs_and_hearts,
    "nuclei in 2D": lambda: nuclei("nuclei_2d", slice(1, None, 2)),
    "nuclei in 3D": lambda: nuclei("nuclei_3d"),
    "micro-CT phases": phases,
}
