"""Classifiers that are trained on strokes or on masks, and applied to other images."""

import functools
import itertools
from importlib import util

import numpy as np
import pytest
from scipy import ndimage

import delineo as dl
from delineo.segmentation import Learner, learned
from delineo.terms.learning import fitting

SOLVERS = "graph-cut", "continuous-max-flow", "random-walker", "power-watershed"


def blobs(seed, shape=(96, 100), share=0.4, noise=25, size=5):
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=shape), size)
    truth = field > np.quantile(field, 1 - share)
    return 100 + 50 * truth + rng.normal(0, noise, shape), truth


def strokes_on(truth):
    strokes = np.zeros(truth.shape, np.uint8)
    strokes[..., 4::16, :] = 1 + truth[..., 4::16, :]
    return strokes


def agreement(labels, truth):
    return np.mean(np.asarray(labels) == truth)


@pytest.fixture(scope="module", autouse=True)
def _short_training():
    with pytest.MonkeyPatch.context() as patch:
        quick = fitting._ON_MASKS._replace(
            steps=300, batch=256, penalty=0.1, rate=0.01, tree_pixels=1000
        )
        patch.setattr(fitting, "_ON_MASKS", quick)
        yield


@functools.cache
def pores():
    image, truth = blobs(0)
    legend = {"names": {255: "pore", 9: "absent"}, "colours": {255: (1, 2, 3)}}
    scan = dl.Image(image, spacing=0.5, unit="mm")
    return dl.learn(scan, dl.Image(truth * 255, metadata=legend))


@pytest.mark.parametrize("classifier", ["network", "trees", "logistic"])
@pytest.mark.parametrize("shape", [(96, 100), (12, 60, 64)])
def test_strokes_teach_a_texture(classifier, shape):
    truth = np.indices(shape)[-1] > 30
    image = np.random.default_rng(0).normal(0, 1 + 2 * truth)
    result = dl.segment(image, strokes_on(truth), classifier=classifier)
    assert result.method == "learned"
    assert agreement(result, 1 + truth) > 0.97
    np.testing.assert_allclose(result.probabilities.sum(axis=0), 1, atol=1e-5)


def test_every_solver_clears_specks_and_holds_the_seeds():
    image, truth = blobs(1, noise=70, size=9)
    strokes = strokes_on(truth)
    strokes[50, 50] = 2 - truth[50, 50]  # against the evidence
    learner = Learner(image)
    bare = learner.segment(strokes, solver="none")
    np.testing.assert_array_equal(bare, 1 + bare.probabilities.argmax(axis=0))
    np.testing.assert_array_equal(learner.segment(strokes, smoothness=0), bare)
    for solver in SOLVERS:
        result = learner.segment(strokes, solver=solver)
        assert agreement(result, 1 + truth) > agreement(bare, 1 + truth), solver
        np.testing.assert_array_equal(result.labels[strokes > 0], strokes[strokes > 0])
        np.testing.assert_array_equal(result.confidence, bare.confidence * (result.labels == bare))


def test_a_learner_gives_what_a_fresh_run_does_even_after_cancelling():
    image, truth = blobs(2)
    first, learner = strokes_on(truth), Learner(image)
    second = first.copy()
    second[4] = 0
    expected = learned(image, second)
    for patience in (1, 5, 9, 16, 22):
        left = itertools.count(patience, -1)
        with pytest.raises(ZeroDivisionError), dl.progress(lambda _, left=left: 1 / next(left)):
            Learner(image).segment(first)
    learner.segment(first).probabilities[:] = 0
    left = itertools.count(4, -1)
    with pytest.raises(ZeroDivisionError), dl.progress(lambda _: 1 / next(left)):
        learner.segment(second)
    learner.segment(second, smoothness=3).probabilities[:] = 0
    said = []
    with dl.progress(said.append):
        again = learner.segment(second)
    assert not [line for line in said if line.startswith(("Training", "Measuring", "Classifying"))]
    np.testing.assert_array_equal(again, expected)
    np.testing.assert_array_equal(again.probabilities, expected.probabilities)


@pytest.mark.parametrize("classifier", ["network", "trees", "logistic"])
def test_a_model_from_strokes_is_the_one_that_segmenting_trains(classifier):
    image, truth = blobs(3)
    strokes = strokes_on(truth)
    with dl.threads(3):
        model = dl.learn(image, strokes, classifier=classifier)
    with dl.threads(1):
        expected = learned(image, strokes, classifier=classifier).probabilities
    assert model.ids == (1, 2)
    np.testing.assert_array_equal(dl.segment(image, strokes, model=model).probabilities, expected)


def test_a_model_gives_back_its_ids_names_and_background():
    image, truth = blobs(4)
    result = dl.segment(image, model=pores())
    assert agreement(result, 255 * truth) > 0.97
    assert (result.names, result.colours) == ({255: "pore"}, {255: (1, 2, 3)})
    assert result.fractions == {255: pytest.approx(0.4, abs=0.02)}


def test_ids_that_look_like_a_count():
    image, truth = blobs(4)
    model = dl.learn(image, 2 * truth, classifier="logistic")
    assert agreement(dl.segment(image, model=model), 2 * truth) > 0.95


def test_seeds_overrule_a_model_and_another_id_is_its_background():
    image, truth = blobs(4)
    seeds = np.zeros(truth.shape, int)
    seeds[40] = np.where(truth[40], 7, 255)
    np.testing.assert_array_equal(
        dl.segment(image, seeds, model=pores()).labels[40], 255 * ~truth[40]
    )
    seeds[0, 0] = 8
    with pytest.raises(dl.InputError, match="ids 7, 8, which the model lacks"):
        dl.segment(image, seeds, model=pores())


@pytest.mark.parametrize(
    ("share", "gain", "offset"),
    [
        (0.4, 257, 0),
        (0.4, 0.001, 1000),
        (0.4, 0.7, 0),
        (0.9, 1, 0),
        (1e-9, 1, 0),
        (1, 1, 0),
        (0.8, 257, 0),
    ],
)
def test_a_model_carries_over_to_other_units_and_fractions(share, gain, offset):
    image, truth = blobs(5, share=share)
    assert agreement(dl.segment(image * gain + offset, model=pores()), 255 * truth) > 0.95


def test_images_of_different_exposure_are_scaled_each_on_its_own():
    pairs = [blobs(seed) for seed in range(3)]
    images = [image * gain for (image, _), gain in zip(pairs, (1, 3, 0.2), strict=True)]
    model = dl.learn(images, [truth for _, truth in pairs], classifier="logistic")
    image, truth = blobs(6)
    assert agreement(dl.segment(image * 40, model=model), truth) > 0.95


def test_absolute_intensities_are_never_rescaled():
    image, truth = blobs(0)
    model = dl.learn(image, truth, classifier="logistic", intensities="absolute")
    assert dl.segment(image + 300, model=model).labels.all()


def test_scales_are_physical():
    def discs(step):
        y, x = np.mgrid[:100:step, :100:step]
        large = np.hypot(y % 50 - 15, x % 50 - 15) < 7
        return 1.0 * (large | (np.hypot(y % 50 - 38, x % 50 - 38) < 3.5)), large

    model = dl.learn(dl.Image(discs(1)[0], unit="mm"), discs(1)[1])
    image, large = discs(0.5)
    assert agreement(dl.segment(dl.Image(image, spacing=500, unit="um"), model=model), large) > 0.99
    assert agreement(dl.segment(image, model=model), large) < 0.99
    with pytest.warns(dl.DelineoWarning, match="0.0005 times as large"):
        dl.segment(dl.Image(image, spacing=0.5, unit="um"), model=model)


def test_masks_are_told_from_strokes():
    image, truth = blobs(7, noise=5)
    right = np.indices(truth.shape)[1] > 50
    learn = functools.partial(dl.learn, image + 50 * truth * right, classifier="logistic")
    assert learn(truth * (1 + right)).ids == (0, 1, 2)
    assert learn(truth * (1 + right), objects=True).ids == (0, 1)
    assert learn(truth * (1 + right), zero="unmarked").ids == (1, 2)
    assert learn(strokes_on(truth)).ids == (1, 2)
    with pytest.raises(dl.InputError, match="say what 0 means"):
        learn(np.roll(truth, 30, 0) * (1 + right))


def test_only_what_is_inside_the_mask_is_learnt():
    image, truth = blobs(8)
    mask = np.indices(truth.shape)[0] < 60
    models = [
        dl.learn(
            [np.where(mask, image, junk)],
            [np.where(mask, truth, junk)],
            mask=mask,
            classifier="trees",
        )
        for junk in (0, 9000)
    ]
    first, second = (each.probabilities(image, mask=mask) for each in models)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first.sum(axis=0), mask, atol=1e-5)


def test_a_model_of_images_takes_slices_and_frames():
    images, truths = map(np.array, zip(*map(blobs, (9, 10)), strict=True))
    expected = [dl.segment(image, model=pores()).labels for image in images]
    seeds = np.zeros(truths.shape, np.uint8)
    seeds[0, truths[0]] = 255 * (expected[0][truths[0]] > 0)
    for result in (
        dl.segment(dl.Image(images, spacing=(9, 0.5, 0.5), unit="mm"), model=pores(), each_slice=0),
        dl.segment(dl.Image(images, time_axis=0), seeds, model=pores()),
    ):
        np.testing.assert_array_equal(result.labels[1], expected[1])
        assert result.names == {255: "pore"}
        assert result.fractions[255] == pytest.approx(0.4, abs=0.02)


def test_strokes_in_slices_and_frames():
    image, truth = blobs(9, noise=10)
    images, strokes = np.array([image, image]), strokes_on(truth)
    assert (
        agreement(dl.segment(images, [strokes] * 2, method="learned", each_slice=0), 1 + truth)
        > 0.97
    )
    assert (
        agreement(dl.segment(dl.Image(images, time_axis=0), strokes, method="learned"), 1 + truth)
        > 0.97
    )


def test_only_training_needs_scikit_learn(monkeypatch):
    model, (image, truth) = pores(), blobs(0)
    monkeypatch.setattr(util, "find_spec", lambda _: None)
    assert dl.segment(image, model=model).labels.any()
    with pytest.raises(dl.InputError, match=r"delineo\[learn\]"):
        dl.learn(image, truth)


GREY, HALVES = np.arange(100.0).reshape(10, 10), np.arange(100).reshape(10, 10) > 50


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dl.segment(np.ones((4, 5, 6)), model=pores()), "3D.*2D.*each_slice"),
        (lambda: dl.segment(np.ones((4, 5, 3)), model=pores(), channel_axis=2), "3 channels"),
        (lambda: dl.segment(GREY, model=object()), "give what learn returns"),
        (lambda: dl.segment(GREY, model="none.model"), "does not exist"),
        (lambda: dl.segment(GREY, model=pores(), texture="both"), "leave out texture"),
        (lambda: dl.segment(GREY, model=pores(), solver="magic"), "solver"),
        (lambda: dl.learn([], []), "empty"),
        (lambda: dl.learn([GREY, GREY], [HALVES]), "holds 2 and labels 1"),
        (lambda: dl.learn({"a": GREY}, {"b": HALVES}), "none for a"),
        (lambda: dl.learn([GREY, GREY], [HALVES, HALVES[1:]]), "image 2: labels has shape"),
        (lambda: dl.learn([GREY, np.ones((2, 3, 4))], [HALVES] * 2), "image 2: image is 3D"),
        (lambda: dl.learn(GREY, 0 * HALVES), "marks no pixel"),
        (lambda: dl.learn(GREY, HALVES, zero="unmarked"), "needs two labels"),
        (lambda: dl.learn(GREY, GREY), "99 ids.*objects"),
        (lambda: pores().save("pores.png"), r"\.model"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(dl.InputError, match=message):
        call()


def test_vessels_in_unseen_eyes(data):
    images, truths, views = (
        [dl.read(path) for path in sorted((data / "retina" / name).iterdir())[:3]]
        for name in ("images", "truth", "fov")
    )
    model = dl.learn(images[:2], truths[:2], mask=views[:2])
    found = dl.segment(images[2], model=model, mask=views[2]).labels > 0
    truth = np.logical_and(truths[2], views[2])
    assert 2 * np.sum(found & truth) / (found.sum() + truth.sum()) > 0.72


def test_a_far_larger_scale_is_not_taken_for_the_trainings_own():
    image, truth = blobs(0, noise=5)
    dark = np.uint8(np.where(np.indices(truth.shape)[1] < 30, image // 64, image))
    model = dl.learn(dark, truth, classifier="logistic")
    plain, wide = (dl.segment(each, model=model).labels for each in (dark, dark * np.uint16(257)))
    assert agreement(wide, plain) > 0.999


@pytest.mark.parametrize("first_id", [0, 1])
def test_padding_changes_nothing_within_it(first_id):
    image, truth = blobs(0)
    model, other = dl.learn(image, truth + first_id, classifier="logistic"), blobs(1)[0]
    padded = model.probabilities(np.pad(other, ((0, 1), (9, 3))))
    assert np.array_equal(padded[:, :-1, 9:-3], model.probabilities(other))
    assert np.allclose(padded.sum(axis=0), 1, atol=1e-5)
    assert dl.learn(np.pad(image, 2), np.pad(truth, 2), classifier="logistic").margins


def test_an_empty_result_is_pointed_out():
    image, truth = blobs(0, noise=5)
    model = dl.learn(image, truth, classifier="logistic", intensities="absolute")
    with pytest.warns(dl.DelineoWarning, match="only background"):
        dl.segment(blobs(1, noise=5)[0].clip(None, 100), model=model)


def test_swapped_arguments_and_paths():
    image, truth = blobs(0)
    with pytest.raises(dl.InputError, match="give the image first"):
        dl.learn(truth, np.uint8(image.clip(0, 255)), objects=True)
    with pytest.raises(dl.InputError, match="is a path"):
        dl.learn("image.tif", "labels.tif")


def test_solid_labels_that_touch_are_a_mask_however_faint():
    labels = np.zeros((80, 80), int)
    labels[10:70, 10:40], labels[10:70, 40:70] = 1, 2
    noise = np.random.default_rng(0).normal(size=labels.shape)
    assert dl.learn(noise, labels, classifier="logistic").ids == (0, 1, 2)
