"""Pixel classifiers, beside scikit-image's trainable segmentation."""

import functools
import statistics

import numpy as np
from scipy import ndimage
from skimage import feature, future
from sklearn.ensemble import RandomForestClassifier

import delineo as dl
from benchmarks import scenes
from benchmarks.harness import DATA, heading, measure, row
from benchmarks.strokes import dice, few_strokes

KINDS = "network", "trees", "logistic"
SOLVERS = "none", "graph-cut", "continuous-max-flow", "random-walker", "power-watershed"


class Peer:
    """As in scikit-image's example, with its edge features too, and on all cores.

    The example's trees each see 5% of the pixels. That would starve them on thin strokes, so they
    see at least 2,000.
    """

    def __init__(self, cases):
        known = [self._features(image)[labels > 0] for image, labels in cases]
        ids = np.concatenate([labels[labels > 0] for _, labels in cases])
        drawn = min(max(len(ids) // 20, 2000), len(ids))
        self._forest = RandomForestClassifier(
            50, max_depth=10, max_samples=drawn, n_jobs=-1, random_state=0
        ).fit(np.concatenate(known), ids)

    def __call__(self, image):
        return future.predict_segmenter(self._features(image), self._forest)

    @staticmethod
    def _features(image):
        return feature.multiscale_basic_features(
            image.data, sigma_min=1, sigma_max=16, channel_axis=image.channel_axis
        )


def _objects(name, part=slice(None)):
    return [(image, np.uint8(1) + (mask > 0)) for image, mask in scenes.pairs(name, part)]


def _cases():
    """The name, what 0 means, the training (image, labels), and the held-out (image, truth)."""
    eyes = _objects("retina", slice(0, 12, 3))
    yield "retina, 2D colour, masks", "background", eyes[:2], eyes[2:]
    nuclei = [(dl.Image(image.channels[0]), truth) for image, truth in _objects("nuclei_2d")]
    yield "nuclei, 2D grey, masks", "background", nuclei[:6], nuclei[10:]
    box = np.s_[80:176, 16:112, 60:188]
    brains = [
        (dl.Image(image.data[box], spacing=image.spacing), truth[box] + np.uint8(1))
        for image, truth in scenes.pairs("brain_ibsr", slice(2))
    ]
    yield "brain, 3D, masks", "background", brains[:1], brains[1:]
    painted = {
        "photograph, 2D colour": next(scenes.photographs()),
        "abdomen, 3D": next(scenes.abdominal_organs()),
    }
    for name, (image, strokes, truth) in painted.items():
        strokes = np.asarray(strokes)
        yield f"{name}, strokes", "unmarked", [(image, strokes)], [(image, truth * (strokes == 0))]


def _timed(classify, cases):
    """The seconds and the mean Dice."""
    run = measure(lambda: [classify(image) for image, _ in cases])
    scores = [scenes.mean_dice(found, t) for found, (_, t) in zip(run.result, cases, strict=True)]
    return run.seconds, np.mean(scores)


def classifiers():
    heading("Features and prediction, with no prior", "case", "classifier", "training, s",
            "seconds", "ratio", "Dice")  # fmt: skip
    ratios = {kind: [] for kind in KINDS}
    for name, zero, known, unseen in _cases():
        peer = measure(functools.partial(Peer, known), 1)
        theirs, score = _timed(peer.result, unseen)
        row(name, "scikit-image", f"{peer.seconds:.1f}", f"{theirs:.2f}", "", f"{score:.3f}")
        for kind in KINDS:
            learn = functools.partial(
                dl.learn, *zip(*known, strict=True), classifier=kind, zero=zero
            )
            trained = measure(learn, 1)
            classify = functools.partial(dl.segment, model=trained.result, solver="none")
            classify(unseen[0][0])  # so that compiling is not timed
            own, score = _timed(lambda image, classify=classify: classify(image).labels, unseen)
            ratios[kind].append(theirs / own)
            row(
                "",
                kind,
                f"{trained.seconds:.1f}",
                f"{own:.3f}",
                f"{theirs / own:.1f}",
                f"{score:.3f}",
            )
    print()
    for kind, own in ratios.items():
        print(
            f"{kind}: geometric mean {statistics.geometric_mean(own):.1f}x, least {min(own):.1f}x."
        )


def vessels():
    heading("Retina: Dice inside the field of view", "trained on", "default", "with no prior")
    images, truths = zip(*scenes.pairs("retina"), strict=True)
    views = [
        dl.read(path, labels=True).data > 0 for path in sorted((DATA / "retina/fov").iterdir())
    ]
    for name, known, unseen in (("1-6", slice(6), slice(6, 12)), ("7-12", slice(6, 12), slice(6))):
        model = dl.learn(images[known], truths[known], mask=views[known])
        scores = [
            [
                dice(
                    dl.segment(image, model=model, mask=view, **own).labels > 0, view & (truth > 0)
                )
                for own in ({}, {"solver": "none"})
            ]
            for image, truth, view in zip(
                images[unseen], truths[unseen], views[unseen], strict=True
            )
        ]
        row(name, *(f"{each:.3f}" for each in np.mean(scores, axis=0)))


def priors():
    heading("What the prior adds: Dice, and the pieces in a result", "case", *SOLVERS)
    roads = _objects("roads")
    strokes = [
        (image, few_strokes(truth, {1: 10, 2: 5}, seed=100 + index, width=3), truth)
        for index, (image, truth) in enumerate(roads)
    ]
    _prior_row("roads, from strokes", strokes)
    for name, first in (("odd", 0), ("even", 1)):
        model = dl.learn(*zip(*roads[first::2], strict=True))
        unseen = [(image, None, truth) for image, truth in roads[1 - first :: 2]]
        _prior_row(f"roads, trained on the {name} tiles", unseen, model)
    # There is no truth but a threshold of the clean scan, so noise is what the prior can undo.
    scan, strokes, truth = next(scenes.phases((("fibres", 2),)))
    noise = np.random.default_rng(0).normal(0, scan.data.std(), scan.shape)
    _prior_row("fibres", [(scan, strokes, truth)])
    _prior_row("fibres, with as much noise as signal", [(scan.data + noise, strokes, truth)])


def _prior_row(name, cases, model=None):
    scores = []
    for image, strokes, truth in cases:
        learner = dl.segmentation.Learner(image)
        found = [learner.segment(strokes, model=model, solver=each).labels for each in SOLVERS]
        scores.append([(scenes.mean_dice(each, truth), _pieces(each)) for each in found])
    row(name, *(f"{score:.3f}, {pieces:,.0f}" for score, pieces in np.mean(scores, axis=0)))


def _pieces(labels):
    return sum(ndimage.label(labels == each)[1] for each in np.unique(labels))
