import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

import delineo as dl
from benchmarks.grains import packed_spheres
from tests.io.test_round_trips import OBLIQUE

SHEARED = dl.Geometry([[0, 1, 2], [0, 1, 0], [1, 0, 0]], (0, 0, 0))


@pytest.mark.parametrize("geometry", [OBLIQUE, SHEARED])
def test_against_brute_force(geometry):
    noise = np.random.default_rng(0).normal(size=(2, 12, 14, 16))
    fields = ndimage.gaussian_filter(noise[0] + [[[[0]]], [[[0.5]]]] * noise[1], (0, 2, 2, 2))
    own, true = np.digitize(fields, (-0.03, 0.03))
    table = dl.score(dl.Image(own, geometry=geometry), true)
    for row, wanted in zip(table.rows() + table.overall.rows(), ([1], [2], [1, 2]), strict=True):
        a, b = np.isin(own, wanted), np.isin(true, wanted)
        rims = (np.argwhere(m & ~ndimage.binary_erosion(m, border_value=1)) for m in (a, b))
        gaps = cdist(*map(geometry.to_world, rims))
        ways = gaps.min(axis=0), gaps.min(axis=1)
        expected = {
            "dice": 2 * (a & b).sum() / (a.sum() + b.sum()),
            "iou": (a & b).sum() / (a | b).sum(),
            "hausdorff": max(map(max, ways)),
            "hausdorff_95": max(np.percentile(each, 95) for each in ways),
            "mean_surface_distance": np.concatenate(ways).mean(),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected, 1e-5)


def test_objects_in_another_numbering():
    truth = packed_spheres((90, 90), (5, 7))
    count = int(truth.max())
    found = np.append(0, np.random.default_rng(0).permutation(count) + 1)[truth] * (truth > 3)
    found[0, 0] = 70000
    table = dl.score(found, truth)
    assert table["dice"].tolist() == [0] * 3 + [1] * (count - 3)
    (row,) = table.overall.rows()
    assert row["object_precision"] == pytest.approx((count - 3) / (count - 2))
    assert row["object_f1"] == pytest.approx(2 * (count - 3) / (2 * count - 2))


@pytest.mark.parametrize(
    ("labels", "truth", "options", "dice"),
    [
        ([1, 1, 0, 2, 2], [2, 2, 0, 1, 1], {}, [0, 0]),  # left and right
        ([1, 1, 0, 2, 2], [2, 2, 0, 1, 1], {"match": "overlap"}, [1, 1]),
        ([1, 1, 1, 2, 2], [0, 0, 0, 1, 1], {}, [1]),  # two classes
        ([1, 1, 1, 2, 2], [0, 0, 0, 1, 1], {"match": "id"}, [0, 0]),
        ([2, 2, 2, 1, 1], [0, 0, 0, 255, 255], {}, [1]),  # strokes
        ([1, 1, 0, 0, 3], [1, 1, 0, 2, 0], {}, [1, 0, 0]),
        ([2, 2, 0, 0, 0], [1, 1, 0, 2, 2], {}, [0, 0]),
        ([0, 0, 0], [0, 1, 0], {}, [0]),
        ([0, 0, 0], [0, 0, 0], {}, []),
    ],
)
def test_which_labels_are_compared(labels, truth, options, dice):
    table = dl.score([labels], [truth], **options)
    assert table["dice"].tolist() == dice
    assert 0 <= table.overall["object_f1"][0] <= 1


def test_a_series_against_an_array_and_the_largest_ids():
    ids = np.arange(12, dtype=np.uint64).reshape(2, 2, 3) % 2 * np.uint64(2**64 - 1)
    table = dl.score(dl.Image(ids, time_axis=0), ids)
    assert (table["label"].tolist(), table["dice"].tolist()) == ([2**64 - 1] * 2, [1, 1])


def test_a_flipped_crop_is_aligned():
    whole = np.zeros((4, 6, 8), int)
    whole[1:3, 2:5, 1:4] = np.arange(3) + 1
    steps = np.diag([1, 1, -1])[:, ::-1]
    crop = dl.Image(whole[1:3, 2:5, 3:0:-1], geometry=dl.Geometry(steps, (3, 2, 1)))
    for pair in (
        (crop, dl.Image(whole, origin=(0, 0, 0))),
        (dl.Image(whole, origin=(0, 0, 0)), crop),
    ):
        assert dl.score(*pair)["dice"].tolist() == [1, 1, 1]
