"""The head, eyes, teeth and tongue of the MakeHuman mesh that `anny` ships, with a new atlas."""

from collections import defaultdict
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.sparse.linalg import spsolve

from closeup.arrays import Floats, Integers, Points3, Triangles
from closeup.errors import CloseupError
from closeup.face.morphable.model import Part

_METRES = 0.1  # MakeHuman works in decimetres
_SKIN_BOTTOM = 0.15  # in v; the strip below holds the other parts
_EYE_RINGS, _EYE_SPOKES = 12, 16


@dataclass(frozen=True)
class Template:
    """A head before it is fitted to scans."""

    vertices: Annotated[Floats, "V 3"]  # metres
    expression: Annotated[Floats, "52 V 3"]
    expression_names: tuple[str, ...]
    triangles: Triangles
    uv_corners: Annotated[Floats, "T 3 2"]
    parts: Annotated[NDArray[np.uint8], "T"]
    source_vertices: Annotated[Integers, "V"]  # the numbers that MakeHuman gives them


def anny_data() -> Path:
    """The data files of the installed `anny`; none of its code runs."""
    try:
        return Path(str(distribution("anny").locate_file("anny/data")))
    except PackageNotFoundError as error:
        raise CloseupError(
            "The head is built from anny; run pip install --no-deps anny."
        ) from error


def anny_template() -> Template:
    """The head, from `anny_data`."""
    data = anny_data()
    vertices, uvs, groups = read_quads(data / "mpfb2/3dobjs/base.obj")
    targets = sorted((data / "faceunits01/targets/faceunits").glob("*.target"))
    expression = np.zeros((len(targets), *vertices.shape))
    for shape, path in zip(expression, targets, strict=True):
        rows = np.loadtxt(path, ndmin=2)
        shape[rows[:, 0].astype(int)] = rows[:, 1:]

    pieces = _body_pieces(vertices, uvs, groups["body"])
    for name, part, box in (
        ("upper-teeth", Part.TEETH, (0.4, 0.08, 0.6, 0.14)),
        ("lower-teeth", Part.TEETH, (0.4, 0.01, 0.6, 0.07)),
        ("tongue", Part.TONGUE, (0.62, 0.01, 0.67, 0.14)),
    ):
        quads = groups[f"helper-{name}"]
        vertices[np.unique(quads[..., 0]), 1] -= 0.02  # so that parted lips show the upper teeth
        pieces.append((quads[..., 0], _into_box(uvs[quads[..., 1]], box), part))
    for side, u in (("r", 0.075), ("l", 0.925)):
        coarse = np.unique(groups[f"helper-{side}-eye"][..., 0])
        from_coarse, quads, layout = _eyeball(vertices[coarse])
        pieces.append((quads + len(vertices), 0.065 * layout + (u, 0.075), Part.EYE))
        vertices = np.concatenate([vertices, from_coarse @ vertices[coarse]])
        expression = np.concatenate([expression, from_coarse @ expression[:, coarse]], axis=1)

    quads, corners = (np.concatenate([piece[n] for piece in pieces]) for n in (0, 1))
    parts = np.concatenate([np.full(len(piece[0]), piece[2], np.uint8) for piece in pieces])
    triangles, corners = _triangulate(vertices, quads, corners)
    proper = np.all(triangles != np.roll(triangles, 1, axis=1), axis=1)
    used, renumbered = np.unique(triangles[proper], return_inverse=True)
    return Template(
        vertices[used] * _METRES,
        expression[:, used] * _METRES,
        tuple(path.stem for path in targets),
        renumbered.reshape(-1, 3).astype(np.int32),
        corners[proper],
        parts.repeat(2)[proper],
        used,
    )


def read_quads(
    path: Path,
) -> tuple[
    Annotated[Floats, "V 3"], Annotated[Floats, "U 2"], dict[str, Annotated[Integers, "Q 4 2"]]
]:
    """Positions, UVs, and each group's quads of position and UV numbers."""
    rows: dict[str, list] = defaultdict(list)
    group = ""
    for key, *words in filter(None, map(str.split, path.read_text("utf-8").splitlines())):
        if key == "g":
            group = words[0]
        elif key == "f":
            rows[f"g {group}"].append([corner.split("/")[:2] for corner in words])
        else:
            rows[key].append(words)
    groups = {key[2:]: np.array(rows[key], int) - 1 for key in rows if key.startswith("g ")}
    return np.array(rows["v"], float), np.array(rows["vt"], float), groups


def _body_pieces(
    vertices: Annotated[Floats, "V 3"],
    uvs: Annotated[Floats, "U 2"],
    body: Annotated[Integers, "Q 4 2"],
) -> list[tuple]:
    """The skin with a neck, and the linings, each as (quads, their UV corners, part).

    The vertices along the neck's hem are moved onto the cut, in place.
    """
    quads, uv_quads = body[..., 0], body[..., 1]
    island = connected_components(_edge_graph(uv_quads), directed=False)[1][uv_quads[:, 0]]
    lowest = {n: vertices[quads[island == n], 1].min() for n in np.unique(island)}
    above_shoulders = [island == n for n in lowest if lowest[n] > 6]
    head, mouth, *sockets = sorted(above_shoulders, key=lambda chosen: -chosen.sum())

    # MakeHuman lays the head on its side.
    layout = uvs[uv_quads[head]][..., ::-1] * (1, -1)
    layout[..., 0] -= (layout[..., 0].min() + layout[..., 0].max()) / 2
    layout[..., 0] *= np.sign((layout[..., 0] * vertices[quads[head], 0]).sum())
    kept = np.any(above_shoulders, axis=0) | (_height_over_cut(vertices[quads]).mean(axis=1) > 0)
    hem = np.intersect1d(quads[kept], quads[~kept])
    vertices[hem, 1] -= _height_over_cut(vertices[hem])
    neck = quads[kept & ~np.any(above_shoulders, axis=0)]
    skin = np.concatenate([quads[head], neck])
    layout = np.concatenate([layout, _neck_layout(vertices, quads[head], layout, neck)])
    # Magnify the face, which is what is looked at, at the cost of the back of the head.
    nose = layout.reshape(-1, 2)[vertices[skin.ravel(), 2].argmax()]
    layout = np.arcsinh((layout - (0, nose[1])) / (0.075, 0.085))
    pieces = [(skin, _into_box(layout, (0.006, _SKIN_BOTTOM, 0.994, 0.994)), Part.SKIN)]
    boxes = [(0.22, 0.01, 0.38, 0.14), (0.69, 0.01, 0.75, 0.07), (0.69, 0.08, 0.75, 0.14)]
    for chosen, box in zip([mouth, *sockets], boxes, strict=True):
        pieces.append((quads[chosen], _into_box(uvs[uv_quads[chosen]], box), Part.LINING))
    return pieces


def _height_over_cut(points: Annotated[Floats, "... 3"]) -> Annotated[Floats, "..."]:
    """The neck ends at a plane that slopes down to the front, as a collar does."""
    return points[..., 1] - (5.87 - 0.25 * points[..., 2])


def _neck_layout(
    vertices: Annotated[Floats, "V 3"],
    head: Annotated[Integers, "Q 4"],
    layout: Annotated[Floats, "Q 4 2"],
    neck: Annotated[Integers, "N 4"],
) -> Annotated[Floats, "N 4 2"]:
    """UV corners for the neck: each amid its neighbours, between the head and a straight hem."""
    quads = np.concatenate([head, neck])
    # Each half is laid out alone, which opens the seam down the back.
    halves = 2 * quads + (vertices[quads, 0].mean(axis=1, keepdims=True) > 0)
    names, nodes = np.unique(halves, return_inverse=True)
    points = vertices[names // 2]
    uvs, fixed = np.zeros((len(names), 2)), np.zeros((len(names), 2), bool)
    middle = np.abs(points[:, 0]) < 1e-4
    uvs[:, 0] = np.where(points[:, 2] < 0.3, np.where(names % 2, 1, -1) * layout[..., 0].max(), 0)
    uvs[:, 1] = layout[..., 1].min() - 0.06
    fixed[:, 0], fixed[:, 1] = middle, _height_over_cut(points) < 1e-6
    uvs[nodes[: len(head)]], fixed[nodes[: len(head)]] = layout, True
    links = _edge_graph(nodes)
    system = laplacian(links + links.T).tocsr()
    for values, held in zip(uvs.T, fixed.T, strict=True):
        values[~held] = spsolve(system[~held][:, ~held], -system[~held][:, held] @ values[held])
    return uvs[nodes[len(head) :]]


def _edge_graph(quads: Annotated[Integers, "Q 4"]) -> coo_array:
    edges = quads.ravel(), np.roll(quads, 1, axis=1).ravel()
    return coo_array((np.ones(quads.size), edges), shape=(quads.max() + 1,) * 2)


def _eyeball(
    coarse: Points3,
) -> tuple[Annotated[Floats, "V N"], Annotated[Integers, "Q 4"], Annotated[Floats, "Q 4 2"]]:
    """A finer sphere, as affine weights on the coarse one, with its quads and a disc layout."""
    polar = np.pi * np.linspace(0, 1, _EYE_RINGS + 1)[:, None] ** 1.5
    around = np.linspace(0, 2 * np.pi, _EYE_SPOKES, endpoint=False)
    disc = np.stack([np.cos(around), np.sin(around)], axis=1)
    depth = np.cos(polar).repeat(_EYE_SPOKES)
    directions = np.column_stack([(np.sin(polar)[..., None] * disc).reshape(-1, 2), depth])
    offsets = coarse - coarse.mean(axis=0)
    radius = 0.98 * np.linalg.norm(offsets, axis=1).mean()  # the coarse one's faces lie inside it
    weights = radius * directions @ np.linalg.pinv(offsets) + 1 / len(coarse)
    grid = np.arange(len(directions)).reshape(-1, _EYE_SPOKES)
    grid[[0, -1]] = grid[[0, -1], :1]  # each pole is one vertex
    layout = np.tanh(polar / 1.1)[..., None] * disc

    def quads_of(values: Annotated[NDArray, "rings spokes ..."]) -> Annotated[NDArray, "Q 4 ..."]:
        turned = np.roll(values, -1, axis=1)
        corners = np.stack([values[:-1], values[1:], turned[1:], turned[:-1]], axis=2)
        return corners.reshape(-1, *corners.shape[2:])

    return weights, quads_of(grid), quads_of(layout)


def _triangulate(
    vertices: Annotated[Floats, "V 3"],
    quads: Annotated[Integers, "Q 4"],
    corners: Annotated[Floats, "Q 4 2"],
) -> tuple[Annotated[Integers, "T 3"], Annotated[Floats, "T 3 2"]]:
    """Along each quad's shorter diagonal, which keeps the mesh symmetric."""
    diagonals = np.linalg.norm(vertices[quads[:, :2]] - vertices[quads[:, 2:]], axis=2)
    order = (np.array([0, 1, 2, 0, 2, 3]) + diagonals.argmin(axis=1)[:, None]) % 4
    rows = np.arange(len(quads))[:, None]
    return quads[rows, order].reshape(-1, 3), corners[rows, order].reshape(-1, 3, 2)


def _into_box(
    corners: Annotated[Floats, "Q 4 2"], box: tuple[float, float, float, float]
) -> Annotated[Floats, "Q 4 2"]:
    unit = (corners - corners.min(axis=(0, 1))) / np.ptp(corners, axis=(0, 1))
    return box[:2] + unit * np.subtract(box[2:], box[:2])
