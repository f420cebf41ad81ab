"""Agisoft Metashape's camera XML (its manual's appendix "Camera models").

Poses take the camera to the chunk. The principal point is counted from the picture's middle, and
p1 and p2 are OpenCV's the other way round.
"""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from closeup.arrays import Matrix4, Vector
from closeup.formats.calibration import convert
from closeup.geometry.camera import Camera


def looks_like(path: Path) -> bool:
    """Whether an XML file is Metashape's and not, say, a video camera's sidecar."""
    with path.open("rb") as file:
        return b"<chunk" in file.read(2000)


def read(path: Path) -> list[Camera]:
    """The aligned, enabled cameras, in the coordinates in which Metashape exports a mesh."""
    chunk = _child(ElementTree.parse(path).getroot(), "chunk")
    sensors = {sensor.get("id"): sensor for sensor in chunk.iterfind("sensors/sensor")}
    components = {part.get("id"): part.find("transform") for part in chunk.iter("component")}
    cameras = []
    for camera in _child(chunk, "cameras").iter("camera"):
        if camera.find("transform") is None or camera.get("enabled") in ("false", "0"):
            continue
        placement = components.get(camera.get("component_id"))
        world_from_chunk = _similarity(chunk.find("transform") if placement is None else placement)
        pose = world_from_chunk @ _numbers(camera, "transform").reshape(4, 4)
        cameras.append(_camera(sensors[camera.get("sensor_id")], pose, camera.attrib["label"]))
    return convert.name_by_pictures(cameras)


def _camera(sensor: Element, world_from_camera: Matrix4, label: str) -> Camera:
    if sensor.get("type", "frame") != "frame":
        raise ValueError(f"{label} is a {sensor.get('type')} camera, and only frame is supported")
    adjusted = sensor.find("calibration[@class='adjusted']")
    lens = _child(sensor, "calibration") if adjusted is None else adjusted
    size = _child(sensor, "resolution").attrib
    width, height = int(size["width"]), int(size["height"])

    def value(name: str) -> float:
        return float(lens.findtext(name, "0"))

    if lens.find("f") is None:  # PhotoScan before 1.2.5
        K = convert.corner_based_intrinsics(*map(value, ("fx", "fy", "cx", "cy", "skew")))
    else:
        centre = width / 2 + value("cx"), height / 2 + value("cy")
        K = convert.corner_based_intrinsics(
            value("f") + value("b1"), value("f"), *centre, value("b2")
        )
    camera = Camera(width, height, K, *convert.invert_pose(world_from_camera), name=label)
    radial = [value(f"k{order}") for order in range(1, 5)]
    return convert.with_polynomial_lens(camera, radial, p1=value("p2"), p2=value("p1"))


def _similarity(transform: Element | None) -> Matrix4:
    matrix = np.eye(4)
    if transform is not None:
        rotation = _numbers(transform, "rotation", "1 0 0 0 1 0 0 0 1").reshape(3, 3)
        matrix[:3, :3] = rotation * _numbers(transform, "scale", "1")
        matrix[:3, 3] = _numbers(transform, "translation", "0 0 0")
    return matrix


def _numbers(parent: Element, name: str, default: str = "") -> Vector:
    return np.array(parent.findtext(name, default).split(), float)


def _child(parent: Element, name: str) -> Element:
    if (child := parent.find(name)) is None:
        raise KeyError(name)
    return child
