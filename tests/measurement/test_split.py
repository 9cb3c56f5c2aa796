import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

import delineo as dl
from benchmarks.grains import packed_spheres, painted
from delineo import ops
from tests.layouts import LAYOUTS

masks = arrays(bool, array_shapes(max_dims=3, max_side=20), elements=st.sampled_from([0, 1, 1, 1]))


def f1(found, truth):
    return dl.score(found, truth, match="overlap").overall["object_f1"][0]


@settings(max_examples=60)
@given(masks, st.lists(st.floats(0.2, 5), min_size=3, max_size=3))
def test_distances_against_scipy(mask, spacing):
    spacing = spacing[: mask.ndim]
    expected = np.inf if mask.all() else ndimage.distance_transform_edt(mask, spacing)
    np.testing.assert_allclose(ops.distances(mask, spacing), expected, 1e-5)


@settings(max_examples=60)
@given(masks)
def test_every_pixel_is_kept_and_the_ids_run_on(mask):
    labels = dl.split(mask).labels
    np.testing.assert_array_equal(labels > 0, mask)
    assert np.setdiff1d(labels, 0).tolist() == list(range(1, labels.max() + 1))


@pytest.mark.parametrize(
    ("shape", "radii", "spacing", "overlap"),
    [
        ((80, 80, 80), (7, 7), 1, 0.02),
        ((60, 60, 60), (4, 6), 1, 0.1),
        ((90, 90, 90), (4, 13), 1, 0.1),
        ((80, 80, 80), (7, 9), 1, 0.2),
        ((30, 90, 90), (7, 10), (3, 1, 1), 0.1),
        ((300, 300), (7, 14), 1, 0.1),
    ],
)
def test_packed_spheres_are_counted(shape, radii, spacing, overlap):
    truth = packed_spheres(shape, radii, spacing, overlap, rng=5)
    found = dl.split(truth > 0, spacing=spacing)
    assert len(found.counts) == pytest.approx(len(np.unique(truth)) - 1, rel=0.02)
    assert f1(found, truth) > 0.98


@pytest.mark.parametrize(("shape", "share"), [((70, 70, 70), 0.01), ((300, 300), 0.02)])
def test_pinholes_do_not_break_up_grains(shape, share):
    truth = packed_spheres(shape, (8, 10), rng=2, filled=0.45)
    mask = (truth > 0) & (np.random.default_rng(0).random(shape) > share)
    assert f1(dl.split(mask, min_size=5), truth) > 0.97


def test_a_nucleolus_is_mended_and_the_gap_among_three_coins_is_not():
    y, x = np.indices((70, 70))
    nucleus = (np.hypot(y - 35, x - 35) < 25) & (np.hypot(y - 31, x - 38) > 5)
    coins = painted((70, 70), [(20, 20), (20, 48), (44, 34)], [15] * 3, (1, 1)) > 0
    assert [dl.split(each).labels.max() for each in (nucleus, coins)] == [1, 3]


@pytest.mark.parametrize("axis", [(1, 0, 0), (1, 1, 0), (3, 2, 1), (8, 1, 2)])
@pytest.mark.parametrize("radius", [3, 7])
def test_a_rod_stays_whole(axis, radius):
    points = np.moveaxis(np.indices((70, 70, 70)), 0, -1) - 34.3
    axis = np.divide(axis, np.linalg.norm(axis))
    nearest = np.clip(points @ axis, -25, 25)[..., np.newaxis] * axis
    assert dl.split(np.linalg.norm(points - nearest, axis=-1) < radius).labels.max() == 1


@pytest.mark.parametrize("spacing", [(1, 1), (3, 1, 1)])
def test_slanting_ellipsoids_stay_whole(spacing):
    points = (np.moveaxis(np.indices(80 // np.array(spacing)), 0, -1) * spacing) - 39.3
    for angle in np.linspace(0, np.pi / 2, 10):
        along = points[..., :2] @ (np.cos(angle), np.sin(angle))
        across = (points**2).sum(axis=-1) - along**2
        width = 4 if len(spacing) == 2 else 10
        assert (
            dl.split(across / width**2 + (along / 26) ** 2 < 1, spacing=spacing).labels.max() == 1
        )


def test_the_knob_and_the_unit():
    noise = np.random.default_rng(0).normal(size=(120, 120))
    mask = ndimage.gaussian_filter(noise, 3) > 0
    counts = [dl.split(mask, sensitivity=each).labels.max() for each in (0.01, 0.3, 1, 3)]
    assert ndimage.label(mask)[1] == counts[0] < counts[1] < counts[2] < counts[3]
    expected = dl.split(mask, spacing=(3, 1)).labels
    for layout in LAYOUTS:
        np.testing.assert_array_equal(dl.split(layout(mask), spacing=(3e-3, 1e-3)), expected)
    np.testing.assert_array_equal(dl.split(mask[:, None], spacing=(3, 9, 1)).labels[:, 0], expected)


@pytest.mark.parametrize(("grains", "rest"), [(1, 2), (2, 1)])
def test_the_background_is_the_label_around_the_others(grains, rest):
    mask = packed_spheres((70, 70, 70), (6, 7), filled=0.7)[10:-10, 10:-10, 10:-10] > 0
    labels = dl.Image(np.where(mask, grains, rest), metadata={"names": {rest: "pores"}})
    np.testing.assert_array_equal(dl.split(labels).labels > 0, mask)
    np.testing.assert_array_equal(dl.split(labels, label="pores").labels > 0, ~mask)
    np.testing.assert_array_equal(dl.split(mask, label=0).labels > 0, ~mask)
    with pytest.raises(dl.InputError, match="choose from 1"):
        dl.split(labels, label=3)


def test_labels_that_touch_stay_apart():
    assert dl.split([[0, 4, 4, 9, 9, 0, 4]], min_size=2).labels.tolist() == [[0, 1, 1, 2, 2, 0, 0]]


def test_the_embryos_sixteen_nuclei(data):
    scan, truth = (
        dl.read(data / "nuclei_3d" / each / "embryo_16cell.tif") for each in ("images", "truth")
    )
    swollen = ndimage.distance_transform_edt(truth.data == 0, scan.spacing) < 3.5
    assert ndimage.label(swollen)[1] < 14
    found = dl.split(swollen, spacing=scan.spacing).labels
    assert len(np.unique(found[truth.data > 0])) == found.max() == 16
    assert f1(dl.split(dl.segment(scan, classes=2, blur=1.5)), truth) == 1


def test_real_nuclei_in_2d(data):
    truths = [dl.read(path, labels=True).data for path in (data / "nuclei_2d/truth").iterdir()]
    assert np.mean([f1(dl.split(truth > 0), truth) for truth in truths]) > 0.94


@pytest.mark.parametrize("value", [0.5, -0.5])
def test_components_of_a_mask_of_any_value(value):
    assert dl.segment([[value, 0, value]], method="components").labels.tolist() == [[1, 0, 2]]
