"""Small DICOM files for the tests."""

from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid

BUNDLED = Path(pydicom.__file__).parent / "data/test_files"
AXIAL, OBLIQUE = [1, 0, 0, 0, 1, 0], [0.6, 0.8, 0, -0.8, 0.6, 0]


def item(**attributes):
    dataset = pydicom.Dataset()
    dataset.update(attributes)
    return dataset


def slice_of(z, value, number=None, *, pixels=None, **attributes):
    dataset = item(SOPClassUID=uid.CTImageStorage)
    pixels = np.full((3, 4), value, np.int16) if pixels is None else pixels
    dataset.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize)
    dataset.update(
        {
            "Modality": "CT",
            "SeriesInstanceUID": "1.2.3",
            "SeriesNumber": 1,
            "InstanceNumber": number,
            "ImagePositionPatient": [10, 20, z],
            "ImageOrientationPatient": AXIAL,
            "PixelSpacing": [0.5, 2],
            "SliceThickness": 5,
            **attributes,
        }
    )
    return dataset


def enhanced(pixels, positions, orientation=AXIAL, **attributes):
    dataset = slice_of(0, 0, pixels=pixels, SOPClassUID=uid.EnhancedCTImageStorage, **attributes)
    del dataset.ImagePositionPatient, dataset.ImageOrientationPatient, dataset.PixelSpacing
    dataset.SharedFunctionalGroupsSequence = [
        item(PixelMeasuresSequence=[item(PixelSpacing=[0.5, 2])])
    ]
    dataset.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=list(position))],
            PlaneOrientationSequence=[item(ImageOrientationPatient=orientation)],
        )
        for position in positions
    ]
    return dataset


def save(dataset, path=None):
    """By default as the next file of the folder `series`."""
    path = Path(path or f"series/{len(list(Path().glob('series/*')))}")
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def save_slice(*arguments, name=None, **attributes):
    return save(slice_of(*arguments, **attributes), name and f"series/{name}")
