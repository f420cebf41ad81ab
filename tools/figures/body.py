"""MakeHuman's body, read from `anny`'s data files, in random shapes and poses.

Lengths are MakeHuman's decimetres, with Y up and the body facing +Z.
"""

import json

import numpy as np
from scipy.sparse import coo_array
from scipy.spatial.transform import Rotation

from closeup.training.head.template import anny_data, read_quads


class Body:
    """The mesh with its skirt and long hair, its shapes, and a skeleton."""

    def __init__(self):
        folder = anny_data() / "mpfb2"
        self.rest, _, groups = read_quads(folder / "3dobjs/base.obj")
        quads = {name: group[..., 0] for name, group in groups.items()}
        self.pieces = {
            name.removeprefix("helper-"): quads[name][:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
            for name in ("body", "helper-skirt", "helper-hair")
        }
        self._targets = {
            path.name.split(".")[0]: self._read_target(path)
            for path in sorted((folder / "targets/macrodetails").glob("*-young*.gz"))
        }
        rig = json.loads((folder / "rigs/standard/rig.game_engine.json").read_bytes())
        weights = json.loads((folder / "rigs/standard/weights.game_engine.json").read_bytes())
        self._bones = ["pelvis"]
        for parent in self._bones:
            self._bones += [name for name, bone in rig.items() if bone["parent"] == parent]
        self._parents = {name: rig[name]["parent"] for name in self._bones}
        self._joints = {n: np.unique(quads[rig[n]["head"]["cube_name"]]) for n in self._bones}
        self._weights = np.zeros((len(self.rest), len(self._bones)), np.float32)
        for column, name in enumerate(self._bones):
            for vertex, weight in weights["weights"][name]:
                self._weights[vertex, column] = weight
        self._weights /= self._weights.sum(axis=1, keepdims=True).clip(1e-6)
        edges = np.concatenate(list(self.pieces.values()))[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
        links = coo_array((np.ones(len(edges)), edges.T), (len(self.rest),) * 2).tocsr()
        links += links.T
        self._averaging = (links / links.sum(axis=1).clip(1)[:, None]).tocsr()

    def _read_target(self, path):
        change = np.zeros_like(self.rest)
        if "averagemuscle-averageweight" not in path.name:  # Those files are empty.
            rows = np.loadtxt(path)
            change[rows[:, 0].astype(int)] = rows[:, 1:]
        return change

    def shaped(self, rng):
        """An adult's vertices (V, 3)."""
        sex = rng.choice(["female", "male"])
        people = rng.choice(["african", "asian", "caucasian"])
        muscle, weight = rng.choice(["min", "average", "max"], 2)
        build = self._targets[f"universal-{sex}-young-{muscle}muscle-{weight}weight"]
        vertices = self.rest + self._targets[f"{people}-{sex}-young"] + rng.uniform(0, 1.3) * build
        return vertices * rng.normal(1.03, (0.05, 0.02, 0.07))

    def smoothed(self, vertices):
        """The shape that cloth takes over these vertices."""
        for _ in range(10):
            vertices = self._averaging @ vertices
        return vertices

    def posed(self, vertices, bare, rng):
        """Linear blend skinning, about the joints of the `bare` body."""
        joints = {name: bare[cube].mean(axis=0) for name, cube in self._joints.items()}
        turns, moves = _random_pose(joints, rng), {"Root": np.eye(4)}
        for name in self._bones:
            local = np.eye(4)
            if name in turns:
                local[:3, :3] = turns[name].as_matrix()
                local[:3, 3] = joints[name] - local[:3, :3] @ joints[name]
            moves[name] = moves[self._parents[name]] @ local
        blend = self._weights @ np.array([moves[name][:3].ravel() for name in self._bones], "f")
        return np.einsum("vij,vj->vi", blend.reshape(-1, 3, 4), np.c_[vertices, np.ones(len(bare))])


def _random_pose(joints, rng):
    """Standing, in action or seated: each bone's turn, along the axes of the body at rest."""

    def turn(*degrees):
        return Rotation.from_rotvec(degrees, degrees=True)

    vigour = rng.uniform(0.05, 0.3) if rng.random() < 0.5 else rng.uniform(0.3, 1)
    seated = rng.random() < 0.06
    turns = {
        name: turn(*rng.normal((5 * vigour, 0, 0), np.multiply((8, 10, 5), vigour)))
        for name in ("pelvis", "spine_01", "spine_02", "spine_03")
    }
    turns["head"] = turn(*rng.normal(0, (10, 20, 6)))
    for side, sign in (("l", 1), ("r", -1)):
        shoulder, elbow, wrist = (joints[f"{b}_{side}"] for b in ("upperarm", "lowerarm", "hand"))
        lively = vigour if rng.random() < 0.75 else 1
        out, forward = np.radians([8 + abs(rng.normal(0, 65 * lively)), rng.normal(8, 40 * lively)])
        aim = sign * np.sin(out), -np.cos(out) * np.cos(forward), np.sin(forward)
        upper, lower = elbow - shoulder, wrist - elbow
        twist = turn(*upper / np.linalg.norm(upper) * sign * rng.normal(10, 15 + 30 * lively))
        turns[f"upperarm_{side}"] = Rotation.align_vectors(aim, upper)[0] * twist
        hinge = np.cross(upper, lower) / np.linalg.norm(np.cross(upper, lower))
        turns[f"lowerarm_{side}"] = turn(*hinge * (rng.uniform(0, 20 + 120 * lively) - 40))
        turns[f"hand_{side}"] = turn(*rng.normal(0, 15, 3))
        lift = 80 if seated else rng.normal(20, 30) * vigour
        spread = sign * (rng.uniform(-8, 0) + abs(rng.normal(0, 14 * vigour)))
        turns[f"thigh_{side}"] = turn(-lift, sign * rng.normal(8, 10), spread)
        turns[f"calf_{side}"] = turn(85 if seated else abs(rng.normal(0, 50 * vigour)), 0, 0)
        turns[f"foot_{side}"] = turn(rng.uniform(-8, 35) * rng.random(), 0, 0)
        grip = rng.uniform(0, 70) * rng.random()
        for finger in ("index", "middle", "ring", "pinky"):
            for link in "123":
                turns[f"{finger}_0{link}_{side}"] = turn(
                    *np.multiply((0.3, -0.5 * sign, -0.8 * sign), grip)
                )
    return turns
