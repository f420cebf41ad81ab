"""The detector against YuNet's boxes on sports photos, and against the truth on crowds."""

import json
import time

import cv2
import numpy as np
from skimage import data

from benchmarks.faces.shared import arguments, table
from benchmarks.size import sized
from closeup import CommonOptions, find_faces
from closeup.face.detection.boxes import match_boxes
from closeup.imaging.pictures import read_picture


def yunet(detector, rgb, threshold=0.5):
    detector.setInputSize(rgb.shape[1::-1])
    found = detector.detect(rgb[..., ::-1])[1]
    return np.empty((0, 15)) if found is None else found[found[:, -1] >= threshold].astype(float)


def ours(rgb, options):
    return np.array([[*face.box, face.roll] for face in find_faces(rgb, options)]).reshape(-1, 5)


def share(wanted, found):
    matched = sum(len(match_boxes(a, b)) for a, b in zip(wanted, found, strict=True))
    return f"{matched / max(1, sum(map(len, wanted))):.1%}"


def sports(photos, teacher, options):
    """The two take turns on each photo, both loaded and warm. Returns YuNet's certain faces."""
    ours(photos[0], options), yunet(teacher, photos[0])
    found, labels, seconds = [], [], np.zeros(2)
    for rgb in photos:
        started = time.process_time()
        found.append(ours(rgb, options))
        middle = time.process_time()
        labels.append(yunet(teacher, rgb))
        seconds += np.diff([started, middle, time.process_time()])
    sure = [rows[(rows[:, -1] >= 0.75) & (rows[:, 3] >= 12), :4] for rows in labels]
    own, theirs = 1000 * seconds / len(photos)
    table(
        ["Sports", "Result"],
        [
            [f"Found, of YuNet's {sum(map(len, sure))} faces (0.75 and up)", share(sure, found)],
            [f"Of our {sum(map(len, found))}, among those", share(found, sure)],
            ["Of ours, among YuNet's at 0.5 and up", share(found, labels)],
            [
                "CPU ms a photo, ours and YuNet's",
                f"{own:.0f}, {theirs:.0f} ({own / theirs:.2f}x)",
            ],
        ],
    )
    return sure


def rolled(rgb, boxes, roll):
    """The photo turned anticlockwise on a canvas that holds it, and squares on its faces."""
    size = np.array(rgb.shape[1::-1])
    turn = cv2.getRotationMatrix2D(((size - 1) / 2).tolist(), roll, 1)
    canvas = (np.abs(turn[:, :2]) @ size).round().astype(int)
    turn[:, 2] += (canvas - size) / 2
    centres = (boxes[:, :2] + boxes[:, 2:] / 2) @ turn[:, :2].T + turn[:, 2]
    sides = np.sqrt(boxes[:, 2:].prod(axis=1, keepdims=True)).repeat(2, axis=1)
    turned = cv2.warpAffine(rgb, turn, canvas.tolist(), flags=cv2.INTER_CUBIC)
    return turned, np.hstack([centres - sides / 2, sides])


def rolls(photos, sure, teacher, options):
    rows = []
    for roll in sized((90, 135, 180), tiny=(135,)):
        turned, wanted = zip(
            *map(rolled, photos, sure, [roll] * len(photos), strict=True), strict=True
        )
        found = [ours(rgb, options) for rgb in turned]
        right = [each[np.abs((each[:, 4] - roll + 180) % 360 - 180) < 45] for each in found]
        large = [boxes[boxes[:, 3] >= 24] for boxes in wanted]
        theirs = [yunet(teacher, rgb, 0.75) for rgb in turned]
        pairs = (wanted, found), (wanted, right), (large, right), (wanted, theirs)
        rows.append([roll, *(share(*pair) for pair in pairs)])
    table(["Roll", "Found", "And the right way up", "Likewise, from 24 px", "YuNet finds"], rows)


def crowds(folder, teacher, options):
    truth = json.loads((folder / "boxes_xyxy.json").read_bytes())
    photos = [read_picture(folder / name).rgb for name in truth]
    true = [np.array([[x, y, r - x, b - y] for x, y, r, b in boxes]) for boxes in truth.values()]
    large = [boxes[boxes[:, 3] >= 12] for boxes in true]
    rows = [
        [name, share(large, found), share(true, found), share(found, true)]
        for name, found in (
            ("Closeup", [ours(rgb, options) for rgb in photos]),
            ("YuNet at 0.75", [yunet(teacher, rgb, 0.75) for rgb in photos]),
        )
    ]
    table(["WIDER FACE", "Recall, 12 px and up", "Recall, all", "Precision"], rows)


def main():
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
    args = arguments(__doc__).parse_args()
    options = CommonOptions(models=args.models)
    teacher = cv2.FaceDetectorYN.create(str(args.data / "teachers/yunet.onnx"), "", (32, 32), 0.5)
    photos = [read_picture(path).rgb for path in sorted(args.data.glob("test/sports/*"))]
    rolls(photos, sports(photos, teacher, options), teacher, options)
    crowds(args.data / "test/wider", teacher, options)
    names = "gravel", "grass", "brick", "coins", "coffee", "rocket"
    table(["Faces in", *names], [["", *(len(ours(getattr(data, n)(), options)) for n in names)]])


if __name__ == "__main__":
    main()
