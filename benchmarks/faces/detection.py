"""The detector against YuNet's boxes on sports photos, and against the truth on crowds."""

import json
import time

import cv2
import numpy as np

from benchmarks.faces.shared import arguments, table
from closeup import CommonOptions, find_faces
from closeup.face.detection.boxes import match_boxes
from closeup.imaging.pictures import read_picture


def yunet(path, rgb, threshold):
    detector = cv2.FaceDetectorYN.create(str(path), "", rgb.shape[1::-1], threshold)
    found = detector.detect(rgb[..., ::-1])[1]
    return np.empty((0, 15)) if found is None else found.astype(float)


def ours(rgb, options):
    return np.array([face.box for face in find_faces(rgb, options)]).reshape(-1, 4)


def share(pairs):
    matched = sum(len(match_boxes(a, b)) for a, b in pairs)
    return f"{matched / sum(len(a) for a, _ in pairs):.1%}"


def main():
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
    args = arguments(__doc__).parse_args()
    options, teacher = CommonOptions(models=args.models), args.data / "teachers/yunet.onnx"
    photos = [read_picture(path).rgb for path in sorted(args.data.glob("test/sports/*"))]
    started = time.perf_counter()
    found = [ours(rgb, options) for rgb in photos]
    middle = time.perf_counter()
    labels = [yunet(teacher, rgb, 0.5) for rgb in photos]
    times = np.diff([started, middle, time.perf_counter()]) * 1000 / len(photos)
    sure = [rows[(rows[:, -1] >= 0.75) & (rows[:, 3] >= 12), :4] for rows in labels]
    table(
        ["Sports", "Result"],
        [
            [
                f"Found, of YuNet's {sum(map(len, sure))} faces (0.75 and up)",
                share([*zip(sure, found, strict=True)]),
            ],
            [
                f"Of our {sum(map(len, found))}, among those",
                share([*zip(found, sure, strict=True)]),
            ],
            ["Of ours, among YuNet's at 0.5 and up", share([*zip(found, labels, strict=True)])],
            ["ms a photo, ours and YuNet's", f"{times[0]:.0f}, {times[1]:.0f}"],
        ],
    )

    rows = []
    truth = json.loads((args.data / "test/wider/boxes_xyxy.json").read_bytes())
    crowds = [read_picture(args.data / "test/wider" / name).rgb for name in truth]
    true = [np.array([[x, y, r - x, b - y] for x, y, r, b in boxes]) for boxes in truth.values()]
    for name, found in (
        ("Closeup", [ours(rgb, options) for rgb in crowds]),
        ("YuNet at 0.75", [yunet(teacher, rgb, 0.75) for rgb in crowds]),
    ):
        large = [boxes[boxes[:, 3] >= 12] for boxes in true]
        pairs = [
            [*zip(a, b, strict=True)] for a, b in ((large, found), (true, found), (found, true))
        ]
        rows.append([name, *map(share, pairs)])
    table(["WIDER FACE", "Recall, 12 px and up", "Recall, all", "Precision"], rows)


if __name__ == "__main__":
    main()
