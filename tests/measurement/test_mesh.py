import numpy as np
import pytest
import trimesh
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import delineo as dl
from benchmarks.grains import ball
from tests.io.test_round_trips import OBLIQUE


def solid(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)


@settings(max_examples=80)
@given(arrays(bool, array_shapes(min_dims=3, max_dims=3, max_side=5), fill=st.nothing()),
       st.sampled_from([0, 1, 5]))  # fmt: skip
def test_any_mask_is_watertight_and_keeps_its_volume(mask, smoothness):
    assume(mask.any())
    found = solid(dl.mesh(mask, smoothness=smoothness))
    assert found.is_volume
    assert found.volume == pytest.approx(mask.sum(), rel=1e-3)


@pytest.mark.parametrize(("spacing", "error"), [((1, 1, 1), 0.006), ((3, 1, 1), 0.025)])
def test_a_ball_is_smooth(spacing, error):
    found = solid(dl.mesh(ball(20, spacing), spacing=spacing))
    assert found.area == pytest.approx(1600 * np.pi, rel=error)


def test_a_thread_keeps_its_thickness_beside_a_ball():
    mask = np.pad(ball(10, (1, 1, 1)), [(0, 0), (0, 0), (0, 30)])
    mask[12, 12, 12:] = True
    vertices = dl.mesh(mask).vertices
    thread = vertices[(vertices[:, 0] > 32) & (vertices[:, 0] < 45), 1:] - 12
    assert np.linalg.norm(thread, axis=1) == pytest.approx(0.55, abs=0.15)


@pytest.mark.parametrize(("bone", "air"), [(1, 2), (2, 1)])
def test_a_spongy_object_is_not_taken_for_the_background(bone, air):
    sponge = np.ones((19, 19, 19), bool)
    sponge[1::3, 1::3, 1::3] = False
    assert set(dl.mesh(np.where(np.pad(sponge, 2), bone, air)).labels) == {bone}


@pytest.mark.parametrize("flip", [1, -1])
@pytest.mark.parametrize("name", ["a.stl", "a.PLY", "a.glb", "a.gltf"])
def test_files_are_in_the_right_place(name, flip):
    geometry = dl.Geometry(OBLIQUE.steps * [[flip], [1], [1]], OBLIQUE.origin, "mm")
    ids = np.zeros((9, 12, 20), np.uint16)
    ids[:5, 2:9, 3:9], ids[2:7, 2:9, 9:15] = 300, 2
    labels = dl.Image(ids, geometry=geometry, metadata={"names": {300: 'lung "é"'}})
    dl.write(name, dl.mesh(labels))
    found = trimesh.load(name, force="mesh")
    if "gl" in name:
        assert set(trimesh.load(name).geometry) == {'lung "é"', "Label 2"}
        found.vertices = found.vertices[:, [0, 2, 1]] * (1000, -1000, 1000)
    assert found.is_volume
    assert found.volume == pytest.approx(np.count_nonzero(ids) * geometry.pixel_size, rel=1e-3)
    assert found.center_mass == pytest.approx(geometry.to_world(np.argwhere(ids)).mean(0), abs=0.02)


def test_real_organs_are_each_whole(data):
    labels = dl.read(data / "abdomen/ct_3mm/reference.nii.gz")
    parts = list(dl.mesh(labels).parts())
    assert len(parts) > 30
    for label, vertices, faces in parts:
        found = trimesh.Trimesh(vertices, faces, process=False)
        assert found.is_volume
        assert found.volume == pytest.approx(27 * np.sum(labels.data == label), rel=1e-3)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (np.ones((4, 4), int), "needs a volume"),
        (np.zeros((2, 2, 2), int), "no surface"),
        (dl.Image(np.ones((2, 2, 2, 2), int), time_axis=0), "time series"),
    ],
)
def test_bad_input(labels, cause):
    with pytest.raises(dl.InputError, match=cause):
        dl.mesh(labels)
