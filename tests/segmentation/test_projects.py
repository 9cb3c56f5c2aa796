import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import delineo as dl
from delineo.core.counts import differing
from delineo.runtime.reporting import early_slices
from tests.segmentation.test_pitfalls import noisy_ball

STORED = Path(__file__).with_name("version_1.delineo")


def discs():
    y, x = np.indices((60, 100))
    inside = np.min([np.hypot(y - 30, x - each) for each in (20, 43, 80)], axis=0) < 13
    return dl.Image(np.uint8(150 * inside + (y * x) % 7), spacing=0.5, unit="um")


def full_session():
    """With every part that a project can hold."""
    scan = discs()
    session = dl.Session(scan, method="graph-cut", smoothness=2, mask=np.indices(scan.shape)[0] > 2)
    session.add((30, slice(15, 25)), 300)
    session.add((55, slice(5, 95)), 1)
    session.correct((slice(50, 52), slice(3, 6)), 300)
    session.correct((30, 88), 0)
    session.rename(300, "Körner", (9, 8, 7))
    session.split(label=300, sensitivity=1.5)
    session.merge((30, 43), (30, 80))
    return session


@pytest.fixture
def saved():
    """A project beside its image."""
    image, seeds, _ = noisy_ball()
    dl.write("in/scan.nrrd", dl.Image(image, spacing=2, unit="mm"))
    session = dl.Session(dl.read("in/scan.nrrd"), smoothness=2)
    session.update(seeds)
    session.save("in/work.delineo", "in/scan.nrrd")
    return session


def test_a_correction_changes_only_its_pixels_until_it_is_painted_over_or_released():
    image, seeds, _ = noisy_ball()
    session = dl.Session(image, method="random-walker")
    expected = session.update(seeds).labels.astype(int)
    session.correct((slice(3, 6), 4), 700)
    session.correct((5, 4), 0)
    expected[3:6, 4] = 700, 700, 0
    result = session.result
    np.testing.assert_array_equal(result, expected)
    assert (result.background, result.confidence[3, 4], result.probabilities) == (1, 1, None)
    session.add((3, 4), 1)
    session.correct((4, 4), None)
    np.testing.assert_array_equal(
        session.result.labels[3:5],
        dl.segment(image, session.seeds, method="random-walker").labels[3:5],
    )
    session.undo(), session.undo()
    np.testing.assert_array_equal(session.result, expected)


def test_corrections_alone_are_a_result():
    session = dl.Session(np.zeros((2, 3)))
    session.correct((0, 1), 4)
    assert session.result.labels.tolist() == [[0, 4, 0], [0, 0, 0]]


def test_a_new_method_keeps_the_strokes_and_what_all_methods_share():
    image, seeds, _ = noisy_ball()
    session = dl.Session(image, method="random-walker", blur=1, smoothness=2)
    session.update(seeds)
    session.configure("phases", classes=2)
    with pytest.warns(dl.DelineoWarning, match="no use for strokes"):
        np.testing.assert_array_equal(session.result, dl.segment(image, classes=2, smoothness=2))
    session.configure("auto", smoothness=None)
    np.testing.assert_array_equal(session.result, dl.segment(image, seeds))


def test_merges_outlast_a_new_sensitivity():
    session = dl.Session(discs(), classes=2)
    for sensitivity in (0.1, 1):
        session.split(sensitivity=sensitivity)
        expected = dl.split(dl.segment(discs(), classes=2), sensitivity=sensitivity)
        np.testing.assert_array_equal(session.result, expected)
    session.merge((30, 43), (30, 80))
    assert len(session.result.counts) == 2
    session.split(sensitivity=0.1)
    assert len(session.result.counts) == 1
    session.unsplit()
    assert session.result.method == "phases"


def test_a_project_opens_whole():
    session = full_session()
    session.save("now.delineo")
    for path in ("now.delineo", STORED):
        back = dl.Session.open(path)
        np.testing.assert_equal(vars(back.project), vars(session.project))
        np.testing.assert_array_equal(back.image, discs())
        np.testing.assert_array_equal(back.result, session.result)
        assert (back.result.geometry.spacing, back.result.geometry.unit) == ((0.5, 0.5), "um")
        back.add((0, 0), 1)


def test_images_among_the_options_and_masked_pixels_are_kept():
    image, _, truth = noisy_ball()
    maps = dl.Image(np.stack([~truth, truth], axis=-1) * 0.8 + 0.1, channel_axis=2)
    session = dl.Session(np.ma.masked_array(image, np.eye(*image.shape)), probabilities=maps)
    session.save("a.delineo")
    np.testing.assert_array_equal(dl.Session.open("a.delineo").result, session.result)
    assert not session.result.labels.diagonal().any()


def test_a_folder_with_both_can_be_moved(saved, run, tmp_path):
    assert str(tmp_path.name).encode() not in np.load("in/work.delineo")["delineo.json"]
    assert "image" not in np.load("in/work.delineo")
    shutil.move("in", "moved")
    for line in (
        "--project moved/work.delineo",
        "moved/work.delineo",
        "moved/scan.nrrd --project moved/work.delineo",
    ):
        assert run(f"segment {line} -o mask.nrrd --preview p.png --report r.html")[0] == 0
        np.testing.assert_array_equal(dl.read("mask.nrrd"), saved.result)


def test_options_on_the_command_line_amend_a_project(saved, run):
    assert run("segment --project in/work.delineo --method voronoi -o mask.npy")[0] == 0
    expected = dl.segment(saved.image, saved.seeds, method="voronoi")
    np.testing.assert_array_equal(np.load("mask.npy"), expected)


def test_a_changed_or_missing_image_is_named(saved, run):
    assert "also an input" in run("segment --project in/work.delineo -o in/scan.nrrd")[2]
    dl.write("in/scan.nrrd", saved.image.data[::-1])
    assert "has changed" in run("segment --project in/work.delineo -o mask.nrrd")[2]
    status, _, error = run("segment in/scan.nrrd --project in/work.delineo -o mask.nrrd")
    assert (status, "not the one" in error) == (0, True)
    with pytest.raises(dl.InputError, match="shape"):
        dl.Session.open("in/work.delineo", np.zeros((3, 3)))
    Path("in/scan.nrrd").unlink()
    assert "no longer at" in run("segment --project in/work.delineo -o mask.nrrd")[2]


def test_an_image_that_differs_from_its_file_is_copied_in(saved):
    session = dl.Session(saved.image.data + 1)
    session.save("other.delineo", "in/scan.nrrd")
    np.testing.assert_array_equal(dl.Session.open("other.delineo").image, session.image)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "later version"),
        ({"kind": "model"}, "holds a model"),
        ({"method": "new"}, "unknown method"),
        ({"merges": [[0, 10**9]]}, "merges"),
        ({"names": 3}, "damaged"),
        ({"options": {"colour": 1}}, "no option"),
        ({"splitting": {"colour": 1}}, "no option"),
    ],
)
def test_a_file_that_makes_no_sense_is_named(change, message):
    with zipfile.ZipFile(STORED) as old, zipfile.ZipFile("odd.delineo", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(
                name, json.dumps(json.loads(content) | change) if "json" in name else content
            )
    with pytest.raises(dl.InputError, match=f"odd.delineo.*{message}"):
        dl.Session.open("odd.delineo")


def test_a_damaged_file_is_refused_or_opens_whole():
    whole, rng = STORED.read_bytes(), np.random.default_rng(0)
    expected = vars(dl.Session.open(STORED).project)
    for place in rng.integers(len(whole), size=150):
        for content in (whole[:place], whole[:place] + b"\xa5" + whole[place + 1 :]):
            Path("bad.delineo").write_bytes(content)
            try:
                project = dl.Session.open("bad.delineo").project
            except dl.InputError:
                continue
            np.testing.assert_equal(vars(project), expected)


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    before = Path("in/work.delineo").read_bytes()

    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", full)
    with pytest.raises(dl.InputError, match="No space"):
        saved.save("in/work.delineo")
    with pytest.raises(dl.InputError, match=r"end its name in \.delineo"):
        saved.save("in/scan.nrrd")
    assert Path("in/work.delineo").read_bytes() == before


@pytest.mark.parametrize("smoothness", [1, 3])
def test_any_slice_alone_is_as_in_the_whole(smoothness):
    rng, slices = np.random.default_rng(0), []
    image, seeds = rng.random((31, 12, 14)), rng.choice([0] * 60 + [1, 2, 9], (31, 12, 14))
    with early_slices(lambda slicer: slices.extend(map(slicer, range(31)))):
        result = dl.segment(image, seeds, smoothness=smoothness, mask=image > 0.01)
    np.testing.assert_array_equal(slices, result)


@given(st.integers(0, 400), st.sampled_from(["u1", "u2", "i8"]), st.floats(0, 0.1), st.booleans())
def test_differing_against_numpy(size, dtype, share, is_alike):
    rng = np.random.default_rng(size)
    first, second = (256 * (dtype != "u1") + 1) * (rng.random((2, size)) < share)
    first, second = first.astype(dtype), second.astype(dtype if is_alike else "u4")
    np.testing.assert_array_equal(differing(first), np.flatnonzero(first))
    np.testing.assert_array_equal(differing(first, second), np.flatnonzero(first != second))


def test_the_viewer_says_what_it_lacks(run, monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert "no display" in run("view")[2]
    monkeypatch.setattr("importlib.util.find_spec", lambda _: None)
    assert "pip install 'delineo[viewer]'" in run("view")[2]


def test_a_session_learns_as_a_fresh_run_does_and_its_project_holds_a_model():
    image, seeds, truth = noisy_ball()
    session = dl.Session(image, method="learned", classifier="logistic")
    session.update(seeds)
    session.add((0, slice(9)), 2)
    fresh = dl.segment(image, session.seeds, classifier="logistic")
    np.testing.assert_array_equal(session.result.probabilities, fresh.probabilities)
    dl.learn(image, truth, classifier="logistic").save("ball.model")
    session = dl.Session(image, model="ball.model")
    session.save("a.delineo")
    Path("ball.model").unlink()
    np.testing.assert_array_equal(dl.Session.open("a.delineo").result, session.result)


def test_the_header_of_its_image():
    pixels, seeds, _ = noisy_ball((12, 14, 16))
    dl.write("a.nrrd", dl.Image(pixels, unit="mm", origin=(0, 0, 0)))
    session = dl.Session(dl.read("a.nrrd"))
    session.set_seeds(seeds)
    session.save("file.delineo", source="a.nrrd")
    amended = dl.Session(dl.Image(pixels, spacing=2, geometry=session.image.geometry))
    amended.save("amended.delineo", source="a.nrrd")

    dl.write("a.nrrd", dl.Image(pixels, spacing=(3, 1, 1), unit="mm", origin=(0, 0, 0)))
    with pytest.warns(dl.DelineoWarning, match="spacing or place has changed"):
        assert dl.Session.open("file.delineo").result.geometry.spacing == (3, 1, 1)
    assert dl.Session.open("amended.delineo").image.spacing == (2, 2, 2)
    flipped = dl.Geometry([[0, 0, -1], [0, 1, 0], [1, 0, 0]], [0, 0, 11], "mm")
    with pytest.raises(dl.InputError, match="another grid"):
        dl.Session.open("file.delineo", dl.Image(pixels[::-1], geometry=flipped))
