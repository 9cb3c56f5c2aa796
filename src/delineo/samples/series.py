"""The sample scan as an MR series, so that the package need not ship it twice."""

import io
from collections.abc import Iterator

import numpy as np
import pydicom
from pydicom.uid import MRImageStorage, generate_uid

from delineo.core.image import Image


def as_dicom(scan: Image) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content, which are the same every time."""
    _, down, along = scan.geometry.steps / np.reshape(scan.spacing, (3, 1)) + 0.0
    for index, pixels in enumerate(scan.data):
        file = pydicom.Dataset()
        file.SOPClassUID, file.Modality = MRImageStorage, "MR"
        file.ImageType = ["DERIVED", "SECONDARY"]
        file.PatientName = file.PatientID = "ICBM152"
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"):
            setattr(file, keyword, generate_uid(entropy_srcs=["Delineo", keyword]))
        file.SeriesNumber, file.InstanceNumber = 1, index + 1
        file.ImagePositionPatient = scan.to_world([index, 0, 0]).tolist()
        file.ImageOrientationPatient = [*along.tolist(), *down.tolist()]
        file.SliceThickness, *file.PixelSpacing = scan.spacing
        file.set_pixel_data(
            pixels.astype(np.uint16), "MONOCHROME2", 12, generate_instance_uid=False
        )
        file.SOPInstanceUID = generate_uid(entropy_srcs=["Delineo", str(index)])
        file.save_as(content := io.BytesIO(), enforce_file_format=True)
        yield f"{index + 1:03}.dcm", content.getvalue()
