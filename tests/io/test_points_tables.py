from pathlib import Path

import numpy as np
import pytest

import delineo as dl
from delineo.io.points import clicks, sheet

WIDE = dl.Image(np.zeros((40, 1300), np.uint8))
SCAN = dl.Image(np.zeros((4, 20, 30)), spacing=(3, 2, 0.5), unit="mm", origin=(-10, 5, 100))
STACK = dl.Image(np.zeros((4, 20, 30)), spacing=(2, 0.26, 0.26), unit="um")
STACK_PLANE = dl.Image(np.zeros((20, 30)), spacing=0.26, unit="um")
FILM = dl.Image(np.zeros((3, 20, 30)), time_axis=0)


def seeds_of(text, image=WIDE, encoding="utf-8"):
    Path("points.csv").write_bytes(text.encode(encoding))
    return dl.read_seeds("points.csv", image, radius=0)


def marks(seeds):
    return {tuple(at): seeds.data[*at] for at in np.argwhere(seeds.data).tolist()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "x,y,label\n1234.25,2,Leber ä\n5,30.75,rest\n",
        "Label;Y;X\rLeber ä;2;1234,25\rrest;30,75;5",
        "sep=;\r\nx;y;label;;\r\n1.234,25;2,0;Leber ä;;\r\n;;;;\r\n5;30,75;rest;;\r\n;;;;\r\n",
        'Seeds, day 1\n\n"x [px]","y [px]","class"\n"1,234.25", 2 , "Leber ä"\n5,30.75,"rest"\n',
        'x,y,label\n"1\u00a0234,25",2,Leber ä\n5,"30,75",rest\n',
        "column\trow\tname\n1'234\t2\t Leber  ä\n5\t3.075E+01\trest\n# checked\n",
        "x;y;label\n1.234;2;Leber ä\n5;30,75;rest\n",
        'x   y  label\n 1234 2 "Leber ä"\n    5 31 rest\n',
        "n,Position X,Position Y,label\n-,px,px,-\n1,1234,2,Leber ä\n2,5,31,rest\nTotal,1239,33,\n",
    ],
)
def test_a_spreadsheet_reads_like_a_clean_file(text, encoding):
    seeds = seeds_of(text, encoding=encoding)
    assert marks(seeds) == {(2, 1234): 1, (31, 5): 2}
    assert seeds.metadata == {"names": {1: "Leber ä", 2: "rest"}}


@pytest.mark.parametrize(
    "text",
    [
        "x,y,z,label\n6,2,1,7",
        "k,j,i,id\n1,2,6,7.0",
        "slice;row;col;label\n1;2,2;5,9;7,0",
        "x (px),y (px),z (px),label\n6.2,1.9,1,7",
        "x (mm),y (mm),z (mm),label\n\u22127,9,103,7",
        "x_cm;y [µm];z in m;label\n-0,7;9000;0,103;7",
        "label,l,p,s,defined\n7,-7,9,103,1\n8,0,0,0,0",
        "label,r,a,s\n7-1,7,-9,103",
        "index,axis-0,axis-1,axis-2,label\n0,1.0,2.3,5.8,7",
        " ,Area,Mean,X,Y,Slice,Counter\n1,0,5,3,4,2,6",
    ],
)
def test_each_kind_of_coordinates_finds_the_voxel(text):
    seeds = seeds_of(text, SCAN)
    assert marks(seeds) == {(1, 2, 6): 7}
    assert seeds.geometry.origin.tolist() == [-10, 5, 100]


def test_fiji_is_calibrated_and_its_label_is_the_images_title():
    rows = [
        "1\ta.tif:z1\t2.600\t1.300\t1",
        "2\ta.tif:z4\t5.200\t4.940\t4",
        "3\tMean\t3.9\t3.1\t2.5",
    ]
    seeds = seeds_of("\n".join([" \tLabel\tX\tY\tSlice", *rows]), STACK)
    assert marks(seeds) == {(0, 5, 10): 1, (3, 19, 20): 2}
    assert marks(seeds_of("X (px),Y (px),Slice\n3,4,1", STACK)) == {(0, 4, 3): 1}


def test_napari_may_show_channels_as_an_axis():
    image = dl.Image(np.zeros((2, 20, 30)), channel_axis=0)
    assert marks(seeds_of("index,axis-0,axis-1,axis-2\n0,1,4,5", image)) == {(4, 5): 1}


@pytest.mark.parametrize(
    "text", ["x,y,t\n5,4,2", "X,Y,Slice\n5,4,3", "index,axis-0,axis-1,axis-2\n0,2,4,5"]
)
def test_points_go_on_their_frames(text):
    seeds = seeds_of(text, FILM)
    assert (seeds.time_axis, seeds.shape, marks(seeds)) == (0, FILM.shape, {(2, 4, 5): 1})


def test_points_without_frames_are_for_the_first():
    seeds = seeds_of("x,y\n5,4", FILM)
    assert (seeds.time_axis, marks(seeds)) == (None, {(4, 5): 1})


@pytest.mark.parametrize(
    ("head", "cells", "ids", "names"),
    [
        ("label", ["300", '"70,000"', "300"], [300, 70000, 300], {}),
        ("label", ["Liver", "1", "liver "], [2, 1, 2], {2: "Liver"}),
        ("label", ["cell-1", "cell-2"], [1, 2], {1: "cell-1", 2: "cell-2"}),
        ("label,name", ["5,liver", "2,bone", "5,"], [5, 2, 5], {5: "liver", 2: "bone"}),
        ("id,name", ["5,liver", "2,bone"], [5, 2], {5: "liver", 2: "bone"}),
        ("id,name", ["1,liver", "2,liver", "3,bone"], [1, 1, 2], {1: "liver", 2: "bone"}),
        ("score", ["0.9", "0.8", "0.7"], [1, 2, 3], {}),
    ],
)
def test_labels(head, cells, ids, names):
    seeds = seeds_of("\n".join([f"x,y,{head}", *(f"{x},0,{c}" for x, c in enumerate(cells))]))
    assert seeds.data[0, : len(ids)].tolist() == ids
    assert seeds.metadata.get("names", {}) == names


def test_colours():
    seeds = seeds_of("x,y,label,color\n0,0,4,#ff8000\n1,0,2,blue\n2,0,3,")
    assert seeds.metadata == {"colours": {4: (255, 128, 0), 2: (0, 0, 255)}}


@pytest.mark.parametrize(
    ("text", "image", "message"),
    [
        ("", WIDE, "put a header"),
        ("1,2,1\n3,4,2", WIDE, "put a header"),
        ("i,j\n1,2", WIDE, "put a header"),
        ("x,y,label\n,,\n", WIDE, "no points"),
        ("x,y\n\n1,2\n1300,2", WIDE, r"line 4 \(x = 1300, y = 2\) is outside .* 1300 × 40"),
        ("x,y\n-1,2", WIDE, "outside"),
        ("x,y,z\n1,2,1", WIDE, "outside"),
        ("x,y,t\n1,2,3", FILM, "3 frame"),
        ("x,y,t (s)\n1,2,1", FILM, "whole frames"),
        ("x,y\n1,NaN", WIDE, "line 2 has 'NaN' under y"),
        ("x;y\n1.234;2", WIDE, "line 2 has 1.234, which may be 1234"),
        ("x,y,label\n1,5,2,5,1", WIDE, "line 2 has 5 cells"),
        ("x (mm) y (mm) label\n1 2 3", WIDE, "line 2 has 3 cells"),
        ('x,y,label\n1,2,"a\n3,4,b\n', WIDE, "line 2 never closes"),
        ("x,y,label\n1,2,0", WIDE, "line 2 .* the label 0"),
        ("x,y,label\n1,2,1.5", WIDE, "the label 1.5"),
        ("x,y,label\n1,2,a\n3,4,", WIDE, "line 3 .* no label"),
        ("x,y,label\n1,2,a\n1.2,2,b", WIDE, "line 2 .* line 3 .* one pixel"),
        ("x,y,tissue\n1,1,a\n2,2,a\n3,3,b", WIDE, "'tissue' puts the points in groups"),
        ("x,y,X\n1,2,3", WIDE, "mean the same"),
        ("x,y,row,column\n1,2,3,4", WIDE, "one set"),
        ("x (mm),y (mm)\n1,2", WIDE, "no size in mm"),
        ("x,y\n1,2", SCAN, "column headed z"),
        ("x,y,z\n2.5,9,1", SCAN, r"line 2 .* head the columns x \(px\) or x \(mm\)"),
        ("x,y,z\n-7,9,103", SCAN, "pixels or in mm"),
        ("x (mm),y (mm),z\n-7,9,1", SCAN, "'z' names no unit"),
        ("x (mm),y (mm),z (mm)\n7,-9,103", SCAN, "head RAS coordinates r, a, s"),
        ("x,y,slice\n1,2,1", STACK, "from 0 or from 1"),
        ("x,y,area,mean\n1.5,2,9,3", STACK_PLANE, "pixels or in um"),
        ("X,Y,Slice\n3,4,1", STACK, "pixels or in um"),
        ("index,shape-type,axis-0,axis-1\n0,line,1,2", WIDE, "shapes"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(text, image, message):
    with pytest.raises(dl.InputError, match=rf"cannot read points\.csv: .*{message}"):
        seeds_of(text, image)


def test_too_many_points_are_refused(monkeypatch):
    for module in (clicks, sheet):
        monkeypatch.setattr(module, "MOST_POINTS", 2)
    with pytest.raises(dl.InputError, match="over 2 points"):
        seeds_of("x,y\n1,1\n2,2\n3,3")
