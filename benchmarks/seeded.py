"""The seeded methods beside their peers."""

import statistics
import time

import numpy as np
from scipy import ndimage

import delineo as dl
from benchmarks import problems, scenes
from benchmarks.harness import heading, measure, row
from benchmarks.strokes import thin_strokes

_VOLUMES = ("cement", "brain MRI", "neutron scan")
_LEFT_OUT = ("voronoi", "grab-cut", "spanning-forest", "region-growing")  # of the table of Dice


def cases(side=128, names=_VOLUMES):
    """Lines through the darker and the brighter part; the image as stored, and in floats."""
    for name in names:
        volume = problems.cube(name, side)
        volume = volume.astype(volume.dtype.name)  # DIPlib refuses a stated byte order
        smooth = ndimage.gaussian_filter(volume.astype(np.float32), 1.5)
        truth = np.uint8(1) + (smooth > np.percentile(smooth, 60))
        dithered = volume + np.random.default_rng(0).random(volume.shape, np.float32)
        seeds = thin_strokes(truth)
        yield name, volume, seeds, truth
        yield f"{name}, float", ndimage.gaussian_filter(dithered, 0.7), seeds, truth


def _ours(image, seeds, method, **options):
    return measure(lambda: dl.segment(image, seeds, method=method, **options), 4)


def _race(title, method, peers, options=lambda image: {}, last="agreeing", quality=None):
    """`quality` gives the last column from the case and both results."""
    heading(title, "case", "ours, s", "bytes a voxel", *(f"{n}, s" for n in peers), "ratio", last)
    ratios = []
    for name, image, seeds, truth in cases():
        dl.segment(image, seeds, method=method, **options(image))  # so that compiling is not timed
        own = _ours(image, seeds, method, **options(image))
        rivals = [measure(lambda p=peer, i=image, s=seeds: p(i, s), 2) for peer in peers.values()]
        best = min(rivals, key=lambda run: run.seconds)
        ratios.append(best.seconds / own.seconds)
        if quality is None:
            verdict = f"{np.mean(own.result.labels == rivals[0].result):.2%}"
        else:
            verdict = quality(image, seeds, truth, own.result, rivals[0].result)
        row(name, f"{own.seconds:.3f}", round(own.peak_bytes / image.size),
            *(f"{run.seconds:.2f}" for run in rivals), f"{ratios[-1]:.1f}", verdict)  # fmt: skip
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}x, least {min(ratios):.1f}x.")


def _dices(_image, _seeds, truth, own, theirs):
    return " and ".join(f"{scenes.mean_dice(each, truth):.3f}" for each in (own.labels, theirs))


def watershed():
    import diplib
    from skimage import segmentation

    def by_diplib(image, seeds):
        markers = diplib.Image(seeds.astype(np.uint32))
        flags = {"labels", "no gaps"}
        return diplib.SeededWatershed(diplib.Image(image), markers, None, 1, -1, 0, flags)

    peers = {"scikit-image": segmentation.watershed, "DIPlib": by_diplib}
    _race("Watershed", "watershed", peers, lambda image: {"relief": image})


def forest():
    import higra

    def by_higra(image, seeds):
        steps = np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
        graph = higra.get_nd_regular_graph(image.shape, steps)
        weights = higra.weight_graph(graph, image, higra.WeightFunction.L1)
        return higra.labelisation_seeded_watershed(graph, weights, seeds)

    _race("Spanning forest", "spanning-forest", {"Higra": by_higra})


def _itk_grow_cut(image, seeds):
    import itk

    image = np.asarray(image)
    grower = itk.FastGrowCut.New(
        itk.image_from_array(image.astype(np.float32 if image.dtype.kind == "f" else np.int16))
    )
    grower.SetSeedImage(itk.image_from_array(seeds.astype(np.uint8)))
    grower.Update()
    return itk.array_from_image(grower.GetOutput())


def grow_cut():
    _itk_grow_cut(np.eye(4)[np.newaxis].repeat(4, 0), np.ones((4, 4, 4)))  # it loads on first use
    peers = {"itk-growcut": _itk_grow_cut}
    _race("GrowCut", "grow-cut", peers, last="Dice, ours and theirs", quality=_dices)


def walker():
    from skimage import segmentation

    def by_scikit_image(image, seeds, **options):
        scaled = (image - np.float32(image.min())) / np.ptp(image)
        return segmentation.random_walker(scaled, seeds, **options)

    def quality(image, seeds, truth, own, theirs):
        tight = dl.segment(image, seeds, method="random-walker", tolerance=1e-6).probabilities
        error = np.abs(own.probabilities - tight).max()
        return f"{_dices(image, seeds, truth, own, theirs)}; {error:.0e}"

    last = "Dice, ours and theirs; our largest error"
    _race(
        "Random walker",
        "random-walker",
        {"scikit-image": by_scikit_image},
        last=last,
        quality=quality,
    )


def power():
    heading("Power watershed", "case", "s", "bytes a voxel", "spanning forest, s", "times as long")
    for name, image, seeds, _ in cases():
        dl.segment(image, seeds, method="power-watershed")
        own, forest = (_ours(image, seeds, each) for each in ("power-watershed", "spanning-forest"))
        row(name, f"{own.seconds:.3f}", round(own.peak_bytes / image.size),
            f"{forest.seconds:.3f}", f"{own.seconds / forest.seconds:.1f}")  # fmt: skip


def strokes_and_boxes():
    import cv2

    def by_opencv(image, seeds, box=None):
        cv2.setRNGSeed(0)
        marks = np.array([cv2.GC_PR_BGD, cv2.GC_BGD, cv2.GC_FGD], np.uint8)[seeds]
        rect = None if box is None else [box[1], box[0], box[3] - box[1], box[2] - box[0]]
        mode = cv2.GC_INIT_WITH_MASK if box is None else cv2.GC_INIT_WITH_RECT
        return cv2.grabCut(image.data, marks, rect, None, None, 5, mode)[0] & 1 == 1

    calls = {
        "auto, from strokes": lambda image, seeds, _: dl.segment(image, seeds).labels == 2,
        "OpenCV, from strokes": lambda i, s, _: by_opencv(i, s),
        "grab-cut, from a box": lambda image, _, box: dl.segment(image, box=box).labels == 1,
        "OpenCV, from a box": by_opencv,
    }
    heading("Photographs", "method", "mean IoU", "mean s")
    cases = list(problems.photographs())
    for name, call in calls.items():
        results = []
        for _, image, seeds, truth in [cases[0], *cases]:
            arguments = image, seeds, problems.box_around(truth > 0)
            run = measure(lambda call=call, arguments=arguments: call(*arguments), 1)
            results.append((problems.overlap(run.result, truth), run.seconds))
        row(name, *(f"{each:.3f}" for each in np.mean(results[1:], axis=0)))


def quality():
    methods = [name for name in dl.segmentation.SEEDED if name not in _LEFT_OUT]
    heading("Mean Dice", "set", "cases", "painted", *methods, "itk-growcut")
    for name, load in scenes.SETS.items():
        cases = list(load())
        scores = [
            np.mean(
                [scenes.mean_dice(dl.segment(i, s, method=method).labels, t) for i, s, t in cases]
            )
            for method in methods
        ]
        if name.startswith("brain tissues"):
            scores.append(np.mean([scenes.mean_dice(_itk_grow_cut(i, s), t) for i, s, t in cases]))
        cells = [f"{each:.3f}" for each in scores] + [""] * (len(methods) + 1 - len(scores))
        painted = np.mean([np.mean(seeds > 0) for _, seeds, _ in cases])
        row(name, len(cases), f"{painted:.2%}", *cells)


def session():
    heading("One more stroke", "case", "fresh, s", "bytes a voxel", "update, s", "ratio")
    rng = np.random.default_rng(0)
    for side in (128, 256):
        for name, image, seeds, truth in list(cases(side))[::2]:
            if name == "brain MRI":  # with a third label
                truth = truth + (image > np.percentile(image, 85))
                seeds = thin_strokes(truth)
            live, seconds = dl.Session(image), []
            live.update(seeds)
            for _ in range(15):
                z, y, x = rng.integers(side - 20, size=3)
                seeds[z, y, x : x + 20] = truth[z, y, x : x + 20]
                start = time.perf_counter()
                result = live.update(seeds)
                seconds.append(time.perf_counter() - start)
            del live
            fresh, median = _ours(image, seeds, "auto"), statistics.median(seconds)
            if (fresh.result.labels != result.labels).any():
                raise SystemExit(f"{name}: the session and the fresh run differ")
            row(f"{name}, {side}³", f"{fresh.seconds:.3f}", round(fresh.peak_bytes / image.size),
                f"{median:.3f}", f"{fresh.seconds / median:.1f}")  # fmt: skip
