"""Cut problems built from real images, with plain formulas that owe nothing to our terms."""

import numpy as np
from scipy import ndimage, spatial

import delineo as dl
from benchmarks.harness import DATA
from delineo.core.neighbourhood import edge_ends

VOLUMES = {
    "brain template": "brain_mni152/t1.nii.gz",
    "brain MRI": "brain_ibsr/images/IBSR_12.nii.gz",
    "bone": "microct/bone.tif",
    "cement": "microct/cement.tif",
    "fibres": "microct/fibres.tif",
    "concrete": "microct/concrete_xray.tif",
    "cells": "nuclei_3d/images/cells3d.tif",
    "chest CT": "formats/nrrd/CTChest4.nrrd",
}
#: The solver's constants were chosen without these. Keep it that way.
HELD_OUT = {
    "neutron scan": "microct/concrete_neutron.tif",
    "embryo": "nuclei_3d/images/embryo_16cell.tif",
    "abdomen": "abdomen/ct_3mm/image.nii.gz",
}
KINDS = ("weak", "strong", "strokes", "ball")
HARD = 10**6


def cube(name, side):
    """The middle of a volume, mirrored outwards if it is too small."""
    volume = dl.read(DATA / (VOLUMES | HELD_OUT)[name]).data
    starts = [max(size - min(side, 128), 0) // 2 for size in volume.shape]
    middle = volume[tuple(slice(start, start + min(side, 128)) for start in starts)]
    return np.pad(middle, [(0, side - size) for size in middle.shape], "symmetric")


def contrast_weights(channels, connectivity, top):
    """From 1 across a sharp edge to `top` where the image is flat."""
    shape, squares = channels.shape[1:], []
    for offset in dl.neighbour_offsets(len(shape), connectivity):
        here, there = edge_ends(shape, offset)
        square = np.zeros(shape, np.float32)
        square[here] = np.square(channels[:, *here].astype(np.float32) - channels[:, *there]).sum(0)
        squares.append(square)
    mean = np.float32(np.mean([square.mean() for square in squares]))
    return [(1 + (top - 1) * np.exp(square / (-2 * mean))).astype(np.int32) for square in squares]


def volume_problem(volume, kind, connectivity=6):
    """A data term within ±300 and weights up to 30 (weak) or 400 (strong) a face; or weights up
    to 1000 and only hard seeds: lines through both classes (strokes), or a ball against the walls.
    """
    values = volume[volume > 0][::7].astype(np.float32)
    score = (volume - np.float32(np.percentile(values, 60))) / values.std()
    top = {"weak": 30 * 6 // connectivity, "strong": 400 * 6 // connectivity}.get(kind, 1000)
    if kind == "strokes":
        smooth, lines = ndimage.gaussian_filter(score, 1.5), np.zeros(volume.shape, bool)
        lines[8::16, 8::16] = lines[8::16, :, 8::16] = True
        terminal = HARD * np.sign(smooth) * (lines & (np.abs(smooth) > 0.3))
    elif kind == "ball":
        side = len(volume)
        terminal = np.pad(np.zeros((side - 2,) * 3), 1, constant_values=-HARD)
        squares = sum((axis - side // 2) ** 2 for axis in np.indices(volume.shape, sparse=True))
        terminal[squares < (side / 6.4) ** 2] = HARD
    else:
        terminal = np.clip(100 * score, -300, 300)
    return terminal.astype(np.int32), contrast_weights(volume[np.newaxis], connectivity, top)


def photographs():
    """Each photograph of the GrabCut set as (name, image, strokes with 2 on the object, truth)."""
    for path in sorted((DATA / "grabcut/images").iterdir()):
        seeds, truth = (
            dl.read(DATA / f"grabcut/{part}/{path.stem}.png").data for part in ("seeds", "truth")
        )
        yield path.stem, dl.read(path), np.where(seeds > 0, 3 - seeds, 0), truth


def overlap(mask, truth):
    """Intersection over union with a photograph's truth, its mixed pixels left out."""
    return np.sum(mask & (truth == 255)) / np.sum((mask & (truth == 0)) | (truth == 255))


def box_around(mask, margin=0.1):
    """Loose by that share of the object's size each way, but never the whole image."""
    places = np.argwhere(mask)
    slack = margin * np.ptp(places, axis=0)
    low, high = places.min(axis=0) - slack, places.max(axis=0) + 1 + slack
    return np.clip([low, high], 2, np.subtract(mask.shape, 2)).astype(int).ravel()


def photograph_problem(image, seeds):
    terminal = np.array([0, -HARD, HARD], np.int32)[seeds]
    return terminal, contrast_weights(image.channels, 4, 1000)


def as_graph(terminal, weights):
    """A grid problem as a list of edges."""
    nodes = np.arange(terminal.size).reshape(terminal.shape)
    offsets = dl.neighbour_offsets(terminal.ndim, 2 * len(weights))
    parts = []
    for offset, each in zip(offsets, weights, strict=True):
        here, there = edge_ends(terminal.shape, offset)
        parts.append([nodes[here].ravel(), nodes[there].ravel(), each[here].ravel()])
    tails, heads, capacity = map(np.concatenate, zip(*parts, strict=True))
    return terminal.ravel(), tails, heads, capacity, capacity


def point_cloud(terminal, weights, count=300_000):
    """Random voxels of a grid problem, in no order, each joined to its four nearest."""
    rng = np.random.default_rng(0)
    points = rng.random((count, 3)) * terminal.shape
    voxels = tuple(points.astype(int).T)
    heads = spatial.KDTree(points).query(points, 5)[1][:, 1:].ravel()
    tails = np.repeat(np.arange(count), 4)
    ease = np.minimum.reduce(weights)[voxels]
    capacity = np.minimum(ease[tails], ease[heads])
    return terminal[voxels], tails, heads, capacity, capacity


def layered_mesh(side=400):
    """A DIMACS-style directed mesh: each node feeds three of the next row's."""
    rng = np.random.default_rng(0)
    nodes = np.arange(side * side).reshape(side, side)
    tails = np.tile(nodes[:-1].ravel(), 3)
    heads = np.concatenate([np.roll(nodes[1:], shift, 1).ravel() for shift in (-1, 0, 1)])
    terminal = np.zeros((side, side), np.int32)
    terminal[0], terminal[-1] = 300, -300
    capacity = rng.integers(1, 101, len(tails), np.int32)
    return terminal.ravel(), tails, heads, capacity, np.zeros_like(capacity)
