"""New atlases go into a mesh's own UVs, under its own names."""

import numpy as np
import pytest

from closeup import Picture, read_mesh, write_glb
from closeup.formats.glb import join_glb, split_glb
from closeup.formats.obj_write import encode_obj
from closeup.formats.repack import repack
from closeup.formats.texture_sets import overlapping_share, texture_sets

POINTS = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
FIRST, STACKED, BESIDE = "f 1/1 2/2 3/3\n", "f 1/1 3/2 4/3\n", "f 1/1 3/3 4/4\n"
MTL = "newmtl skin\nKd 0.5 0.2 0.2\nNs 42\nnewmtl shirt 2\nKd 0 0 1"


def baked(path):
    """A copy of a mesh whose page n has the level n, and the level that each triangle shows."""
    source = read_mesh(path)
    sets = texture_sets(source)
    count = len(source.atlases) + len(sets.names)
    atlases = [Picture(np.full((4, 4, 3), page, np.uint8)) for page in range(count)]
    (out := path.parent / "out").mkdir()
    for name, content in repack(source, atlases, sets=sets).items():
        (out / name).write_bytes(content)
    copy = read_mesh(out / path.name)
    levels = np.array([atlas.rgb[0, 0, 0] for atlas in copy.read_atlases()])
    return copy, levels[[0, 0] if copy.mesh.pages is None else copy.mesh.pages].tolist()


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("second", "levels"), [(STACKED, [0, 1]), (BESIDE, [0, 0])])
def test_materials_share_an_atlas_only_if_their_layouts_do(tmp_path, second, levels, end):
    text = f"mtllib m.mtl\n{POINTS}o Ann\ng head\nusemtl skin\n{FIRST}usemtl shirt 2\n{second}"
    (tmp_path / "a.obj").write_text(text, newline=end)
    (tmp_path / "m.mtl").write_text(MTL, "utf-8-sig", newline=end)
    copy, shown = baked(tmp_path / "a.obj")
    assert shown == levels and overlapping_share(copy.mesh) < 0.01
    assert copy.path.read_bytes() == (tmp_path / "a.obj").read_bytes()
    library = copy.libraries[0].read_text("utf-8")
    assert "Ns 42" in library and library.count("Kd 1 1 1") == 2 and "Kd 0" not in library


@pytest.mark.parametrize(
    "text",
    [
        f"{POINTS}o head\n{FIRST}o body\n{STACKED}",
        f"\ufeff{POINTS}{FIRST}usemtl a/b\n{STACKED}",
        f"mtllib lost.mtl\n{POINTS}usemtl skin\n{FIRST}usemtl shirt\n{STACKED}",
        f"mtllib half.mtl\n{POINTS}usemtl skin\n{FIRST}usemtl shirt\n{STACKED}",
    ],
)
def test_what_a_mesh_lacks_is_added(tmp_path, text):
    (tmp_path / "a.obj").write_text(text, "utf-8")
    (tmp_path / "half.mtl").write_text("newmtl skin\nmap_Kd skin.png\nnewmtl shirt\n")
    before, (copy, shown) = read_mesh(tmp_path / "a.obj"), baked(tmp_path / "a.obj")
    assert shown == [0, 1]
    assert all(old.object == new.object for old, new in zip(before.parts, copy.parts, strict=True))
    assert copy.parts[1].material == (before.parts[1].material or "closeup-page1")
    assert (copy.atlases[0].name == "skin.png") == ("half" in text)


def test_a_glb_keeps_its_nodes_and_materials(tmp_path):
    (tmp_path / "a.obj").write_text(POINTS + FIRST)
    write_glb(path := tmp_path / "a.glb", read_mesh(tmp_path / "a.obj").mesh, np.zeros((4, 4, 3)))
    document, buffer = split_glb(path.read_bytes())
    (primitive,) = document["meshes"][0]["primitives"]
    document["meshes"][0]["primitives"].append(primitive | {"material": 1})
    document["materials"] = [{"name": "skin", "doubleSided": True}, {"name": "shirt"}]
    path.write_bytes(join_glb(document, buffer))
    copy, shown = baked(path)
    assert shown == [0, 1] and copy.parts == read_mesh(path).parts
    assert split_glb(copy.path.read_bytes())[0]["materials"][0]["doubleSided"]


def test_a_mesh_that_is_given_uvs_keeps_its_names(tmp_path):
    faces = "o Ann\ng head\nusemtl skin\nf 1 2 3\ng body\nusemtl shirt\nf 1 3 4\n"
    (tmp_path / "bare.obj").write_text(POINTS + faces)
    (tmp_path / "mapped.obj").write_text(POINTS + FIRST + BESIDE)
    bare, mapped = read_mesh(tmp_path / "bare.obj"), read_mesh(tmp_path / "mapped.obj")
    for name, content in encode_obj("a.obj", mapped.mesh, np.zeros((4, 4, 3)), None, bare).items():
        (tmp_path / name).write_bytes(content)
    copy = read_mesh(tmp_path / "a.obj")
    assert copy.parts == bare.parts and len(copy.read_atlases()) == 1
