from pathlib import Path

import numpy as np
import pytest

import delineo as dl


def seeds_at(points, labels, image, **options):
    heads = ["slice", "row", "column"][-len(points[0]) :]
    rows = [[*heads, "label"], *([*at, label] for at, label in zip(points, labels, strict=True))]
    Path("points.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    return dl.read_seeds("points.csv", image, **options).data


@pytest.mark.parametrize("radius", [0, 2, 5.5, 1e9])
def test_a_ball_is_round_in_the_world_and_yields_to_nearer_points(radius):
    image = dl.Image(np.zeros((7, 15, 16)), spacing=(2.3, 1.1, 0.7))
    points = np.array([[0, 0, 0], [3, 7, 7], [3, 7, 8], [6, 14, 4]])
    seeds = seeds_at(points, [1, 2, 3, 4], image, radius=radius).ravel()
    grid = np.argwhere(np.ones(image.shape))
    distances = np.linalg.norm((grid[:, np.newaxis] - points) * image.spacing, axis=-1)
    least = distances.min(axis=1)
    np.testing.assert_array_equal(seeds > 0, least <= radius + 1e-9)
    np.testing.assert_allclose(distances[seeds > 0, seeds[seeds > 0] - 1], least[seeds > 0])


@pytest.mark.parametrize("channel_axis", [None, 0, 2])
def test_a_dab_keeps_to_its_side_of_an_edge(channel_axis):
    data = np.full((9, 12), 200, np.uint8)
    data[:, 5:] = 50
    if channel_axis is not None:
        data = np.stack([0 * data, data], channel_axis)
    expected = np.zeros((9, 12))
    expected[3:6, 3:5], expected[3:6, 8:11] = 1, 2
    seeds = seeds_at([(4, 4), (4, 9)], [1, 2], dl.Image(data, channel_axis=channel_axis))
    np.testing.assert_array_equal(seeds, expected)


def test_points_stay_among_values_that_are_not_finite():
    image = np.array([[np.nan, np.inf, np.inf, 1]])
    assert seeds_at([(0, 0), (0, 1), (0, 3)], [1, 2, 3], image).tolist() == [[1, 2, 0, 3]]


def test_other_files_are_read_as_strokes():
    dl.write("strokes.png", np.eye(3, dtype=np.uint8))
    np.testing.assert_array_equal(dl.read_seeds("strokes.png", np.zeros((3, 3))), np.eye(3))


def test_a_few_clicks_find_the_liver(data):
    scan = dl.read(data / "abdomen/ct_3mm/image.nii.gz")
    liver = dl.read(data / "abdomen/ct_3mm/reference.nii.gz").data == 5
    rng = np.random.default_rng(0)
    points = [*rng.choice(np.argwhere(liver), 4), *rng.choice(np.argwhere(~liver), 12)]
    found = dl.segment(scan, seeds_at(points, [2] * 4 + [1] * 12, scan)).labels == 2
    assert 2 * (found & liver).sum() / (found.sum() + liver.sum()) > 0.8
