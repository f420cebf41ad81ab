"""The head model: `anny`'s mesh and expressions, with the mean and the prior of scanned heads."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from closeup.arrays import Floats, Indices, Integers
from closeup.errors import CloseupError
from closeup.face.morphable.model import HeadModel, Part
from closeup.geometry.camera import look_at
from closeup.geometry.mesh import Mesh
from closeup.geometry.rasterise import rasterise
from closeup.training.head.register import follow, similarity, transfer, wrap
from closeup.training.head.template import Template, anny_template

CREDIT = (
    "Mesh and expressions: MakeHuman and its face units, as shipped in anny (NAVER; CC0). "
    "Mean shape, identity shapes and landmarks: learned from ICT-FaceKit (USC ICT; MIT)."
)
_LIP_DEPTH = 0.008  # metres along the skin, over which closing the lips fades out
_DENSE_LANDMARKS = 30  # on each side
# iBUG landmarks on the lids and lips, where the nearest vertex may lie on the wrong one:
# the landmark, its twin on the right, and MakeHuman's vertex.
_ANCHORS = (
    (42, 39, 11488), (43, 38, 6838), (44, 37, 6790), (45, 36, 6805), (46, 41, 6820),
    (47, 40, 6831), (30, 30, 297), (33, 33, 343), (51, 51, 467), (54, 48, 7182),
    (57, 57, 496), (62, 62, 474), (63, 61, 7226), (64, 60, 10402), (65, 67, 7236),
    (66, 66, 493), (8, 8, 5171),
)  # fmt: skip


def build_head_model(scans: Path) -> HeadModel:
    """`scans` is an .npz of `mean`, `identity`, `triangles` and 68 `landmarks`, in metres."""
    try:
        with np.load(scans) as file:
            target = Mesh(file["mean"].astype(float), file["triangles"])
            modes, goals = file["identity"].astype(float), target.vertices[file["landmarks"]]
    except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
        raise CloseupError(
            f"{scans}: not a model of scanned heads; see docs/training.md."
        ) from error
    template = anny_template()
    mirror = KDTree(template.vertices).query(template.vertices * (-1, 1, 1))[1]
    anchors = {}
    for left, right, source in _ANCHORS:
        anchors[left] = int(np.searchsorted(template.source_vertices, source))
        anchors[right] = int(mirror[anchors[left]])
    linear, shift = similarity(template.vertices[list(anchors.values())], goals[list(anchors)])
    start = Mesh(template.vertices @ linear + shift, template.triangles)
    outer = _outer_skin(start, template)

    mean = wrap(start, outer, target, {vertex: goals[n] for n, vertex in anchors.items()})
    mean = (mean + mean[mirror] * (-1, 1, 1)) / 2
    identity = transfer(Mesh(mean, start.triangles), outer, target, modes)
    for leaders, followers in _loose_parts(start.vertices, template):
        weights = follow(start.vertices, leaders, followers)
        mean[followers], identity[:, followers] = (
            weights @ mean[leaders],
            weights @ identity[:, leaders],
        )

    landmarks = np.flatnonzero(outer)[KDTree(mean[outer]).query(goals)[1]]
    landmarks[list(anchors)] = list(anchors.values())
    twins = KDTree(goals).query(goals * (-1, 1, 1))[1]
    landmarks = np.where(goals[:, 0] < -0.002, mirror[landmarks[twins]], landmarks)
    midline = np.flatnonzero(outer & (mirror == np.arange(len(mean))))
    central = [n for n in np.flatnonzero(abs(goals[:, 0]) < 0.002) if n not in anchors]
    landmarks[central] = midline[KDTree(mean[midline]).query(goals[central])[1]]
    face, scalp = _face_and_scalp(mean)
    uvs, uv_triangles = np.unique(
        template.uv_corners.reshape(-1, 2).round(6), return_inverse=True, axis=0
    )
    landmarks = _with_dense(landmarks, mean, outer & (scalp < 0.5), template, mirror)
    model = HeadModel.with_regions(
        mean=mean.astype(np.float32),
        identity=identity.astype(np.float32),
        # Rounded as the file stores it, so that the regions follow from the file alone.
        expression=(template.expression @ linear).astype(np.float16).astype(np.float32),
        triangles=template.triangles,
        uvs=uvs.astype(np.float32),
        uv_triangles=uv_triangles.reshape(-1, 3).astype(np.int32),
        parts=template.parts,
        landmark_vertices=landmarks.astype(np.int32),
        mirror=mirror.astype(np.int32),
        face=face.astype(np.float32),
        scalp=scalp.astype(np.float32),
        expression_names=template.expression_names,
    )
    return seal_lips(model)


def seal_lips(model: HeadModel) -> HeadModel:
    """The model with every identity's lips closed, so that only an expression shows teeth."""
    distance, across = model.regions.lip_distance, model.mean[:, 0]
    drop = -model.expression[model.expression_names.index("jawOpen"), :, 1]
    contact = np.flatnonzero(distance == 0)
    contact = contact[np.argsort(across[contact])]
    lower = drop > drop[contact[[0, -1]]].mean()
    edges = [contact[lower[contact] == side] for side in (False, True)]
    reach = np.clip(1 - distance / _LIP_DEPTH, 0, 1) * np.where(lower, 0.5, -0.5)
    reach *= np.clip((across[contact[-1]] - np.abs(across)) / 0.002, 0, 1)
    shapes = np.concatenate([model.mean[None], model.identity])
    for shape in shapes:
        top, bottom = (np.interp(across, across[edge], shape[edge, 1]) for edge in edges)
        shape[:, 1] += reach * (top - bottom)
    sealed = {field.name: getattr(model, field.name) for field in fields(model)}
    del sealed["regions"]
    return HeadModel.with_regions(**sealed | {"mean": shapes[0], "identity": shapes[1:]})


def _vertices_of(template: Template, *parts: Part) -> Indices:
    return np.unique(template.triangles[np.isin(template.parts, parts)])


def _outer_skin(mesh: Mesh, template: Template) -> Annotated[NDArray[np.bool_], "V"]:
    """The skin's vertices that can be seen from outside."""
    seen = np.zeros(len(mesh.vertices), bool)
    for yaw in np.radians(np.arange(0, 360, 45)):
        for height in (-0.5, 0.0, 0.8):
            eye = np.sin(yaw), height, np.cos(yaw)
            camera = look_at(eye, (0, 0, 0), width=900, height=900, focal=2400)
            raster = rasterise(mesh, camera)
            seen[mesh.triangles[raster.triangle[raster.covered]]] = True
    seen[_vertices_of(template, Part.EYE, Part.TEETH, Part.TONGUE, Part.LINING)] = False
    return seen


def _loose_parts(
    vertices: Annotated[Floats, "V 3"], template: Template
) -> list[tuple[Indices, Indices]]:
    """The parts that no edge joins to the skin, each after the vertices that carry it."""
    skin, eyes = _vertices_of(template, Part.SKIN, Part.LINING), _vertices_of(template, Part.EYE)
    mouth = _vertices_of(template, Part.TEETH, Part.TONGUE)
    parts = [(eyes[vertices[eyes, 0] * side > 0], 0.003) for side in (-1, 1)] + [(mouth, 0.008)]
    return [
        (skin[KDTree(vertices[part]).query(vertices[skin])[0] < reach], part)
        for part, reach in parts
    ]


def _face_and_scalp(
    mean: Annotated[Floats, "V 3"],
) -> tuple[Annotated[Floats, "V"], Annotated[Floats, "V"]]:
    """How far each vertex belongs to the face, and to the scalp."""
    x, y, z = mean.T
    inside = np.minimum.reduce([z - 0.04 + 0.35 * np.minimum(y + 0.03, 0), 0.09 - y, y + 0.095])
    # The hairline's height from the nape, round behind the ear and down the temple, to the brow.
    depths, heights = (
        [-0.04, -0.022, -0.015, 0.02, 0.03, 0.045, 0.075],
        [-45, -15, 42, 44, 20, 45, 98],
    )
    above = y - np.interp(z, depths, heights) / 1000
    on_ear = (np.abs(x) > 0.08) & (y < 0.04)
    return np.clip(0.5 + inside / 0.025, 0, 1), np.clip(0.5 + above / 0.016, 0, 1) * ~on_ear


def _with_dense(
    landmarks: Annotated[Integers, "68"],
    mean: Annotated[Floats, "V 3"],
    usable: Annotated[NDArray[np.bool_], "V"],
    template: Template,
    mirror: Annotated[Integers, "V"],
) -> Annotated[Integers, "L"]:
    """Add the pupils, then pairs of points, each as far as can be from those already there."""
    eyes = _vertices_of(template, Part.EYE)
    pole = eyes[np.bincount(template.triangles.ravel())[eyes] > 8]
    pupils = pole[np.argsort(-mean[pole, 2])[:2]]
    chosen = [*landmarks, *pupils[np.argsort(mean[pupils, 0])]]
    x, y, z = mean.T
    pool = np.flatnonzero(
        usable & (x > 0.004) & (z > -0.02) & (y > -0.085) & ((z > 0.04) | (y > -0.03))
    )
    for _ in range(_DENSE_LANDMARKS):
        gaps = KDTree(mean[chosen]).query(mean[pool])[0] * (1 + 8 * z[pool])
        chosen += [pool[gaps.argmax()], mirror[pool[gaps.argmax()]]]
    return np.array(chosen)
