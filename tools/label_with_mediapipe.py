"""Model-label the photos of a pack with MediaPipe's 478 face points and its person masks.

MediaPipe 0.10.21 pins an old NumPy, so this runs in a Python 3.12 environment of its own:

    PYTHONPATH=src python tools/label_with_mediapipe.py photos.pack points.npz
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from mediapipe import solutions

from closeup.training.data.pack import read_pack

MASK_SIZE = 64


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pack")
    parser.add_argument("out")
    arguments = parser.parse_args()
    mesh = solutions.face_mesh.FaceMesh(
        static_image_mode=True, refine_landmarks=True, min_detection_confidence=0.3
    )
    segmenter = solutions.selfie_segmentation.SelfieSegmentation(model_selection=0)
    names, points, masks = [], [], []
    for photo in read_pack(Path(arguments.pack)):
        label = photo.label
        if photo.rendered or not label.faces or label.faces[0].box[3] < label.height / 4:
            continue
        rgb, found = photo.pixels(), np.full((478, 3), np.nan)
        if faces := mesh.process(rgb).multi_face_landmarks:
            found = np.array([(point.x, point.y, point.z) for point in faces[0].landmark])
        mask = segmenter.process(rgb).segmentation_mask
        names.append(label.name)
        points.append(found * (label.width, label.height, label.width) - (0.5, 0.5, 0))
        masks.append(255 * cv2.resize(mask, (MASK_SIZE,) * 2, interpolation=cv2.INTER_AREA))
    np.savez_compressed(
        arguments.out, names=names, points=np.float32(points), masks=np.uint8(np.rint(masks))
    )


if __name__ == "__main__":
    main()
