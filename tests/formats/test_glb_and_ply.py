import json
import shutil
import struct
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import trimesh

from closeup import CloseupError, Picture, read_mesh, write_picture
from closeup.formats.glb import split_glb
from closeup.formats.glb_write import Animation, Morphs, encode_glb, write_glb
from closeup.formats.repack import repack

VALIDATE = """require("gltf-validator").validateBytes(new Uint8Array(require("fs").readFileSync(0)))
.then(report => console.log(JSON.stringify(report.issues)))"""


def corners(mesh):
    return mesh.vertices[mesh.triangles]


@pytest.fixture
def morphs():
    offsets = np.zeros((3, 4, 3))
    offsets[0, 2], offsets[1] = (0, 0, 1), (1, 0, 0)
    return Morphs(["one", "all", "none"], offsets, np.array([0.5, 0, 1]))


@pytest.fixture
def gltf(tmp_path, square, atlas):
    """A document with its buffer and picture beside it, and the function that saves it."""
    document, buffer = split_glb(encode_glb(square, atlas))
    document["buffers"][0]["uri"], document["images"] = "a.bin", [{"uri": "my%20atlas.png"}]
    (tmp_path / "a.bin").write_bytes(buffer)
    write_picture(tmp_path / "my atlas.png", atlas)

    def save():
        (tmp_path / "a.gltf").write_text(json.dumps(document))
        return tmp_path / "a.gltf"

    return document, save


def test_khronos_validator_finds_nothing(square, atlas, morphs):
    node = shutil.which("node")
    if not node or subprocess.run([node, "-e", 'require("gltf-validator")']).returncode:
        pytest.skip("needs node, with gltf-validator on NODE_PATH")
    turned = np.array([np.eye(3), np.diag([-1, 1, -1])])
    animation = Animation(np.array([0, 0.5]), turned, np.zeros((2, 3)), np.zeros((2, 3)))
    for content in (
        encode_glb(square, atlas, normal_map=atlas, morphs=morphs, animation=animation),
        encode_glb(replace(square, pages=np.int32([1, 0])), [atlas, atlas], unlit=True),
        encode_glb(replace(square, uvs=None, triangles=np.int32([[0, 1, 2]]))),
    ):
        report = subprocess.run([node, "-e", VALIDATE], input=content, capture_output=True).stdout
        assert json.loads(report)["messages"] == []


def test_trimesh_reads_ours_and_we_read_its(tmp_path, square, atlas):
    write_glb(tmp_path / "a.glb", square, atlas)
    scene = trimesh.load(tmp_path / "a.glb")
    (peer,) = scene.geometry.values()
    np.testing.assert_allclose(peer.visual.uv[peer.faces], square.uv_corners())
    scene.apply_transform(trimesh.transformations.rotation_matrix(1, (1, 2, 3), (1, 0, 0)))
    scene.export(tmp_path / "b.glb")
    found = read_mesh(tmp_path / "b.glb")
    np.testing.assert_allclose(corners(found.mesh), scene.to_mesh().triangles, atol=1e-6)
    np.testing.assert_allclose(found.mesh.uv_corners(), square.uv_corners())
    np.testing.assert_array_equal(found.read_atlases()[0].rgb, atlas)


def test_morphs_count_with_their_weights(tmp_path, square, morphs):
    write_glb(tmp_path / "a.glb", square, morphs=morphs)
    posed = square.vertices + np.tensordot(morphs.weights, morphs.offsets, 1)
    np.testing.assert_allclose(corners(read_mesh(tmp_path / "a.glb").mesh), posed[square.triangles])


def test_repacking_swaps_each_page(tmp_path, square, atlas):
    write_glb(tmp_path / "a.glb", replace(square, pages=np.int32([0, 1])), [atlas, atlas[::-1]])
    source = read_mesh(tmp_path / "a.glb")
    new = [Picture(page.rgb.repeat(2, 0)) for page in source.read_atlases()]
    (tmp_path / "b.glb").write_bytes(repack(source, new)["a.glb"])
    copy = read_mesh(tmp_path / "b.glb")
    assert copy.mesh.pages.tolist() == [0, 1]
    np.testing.assert_array_equal(copy.mesh.vertices, source.mesh.vertices)
    np.testing.assert_array_equal([p.rgb for p in copy.read_atlases()], [p.rgb for p in new])


def test_gltf_becomes_one_glb(tmp_path, gltf, square, atlas):
    files = repack(read_mesh(gltf[1]()), [Picture(255 - atlas)])
    (tmp_path / "b.glb").write_bytes(files.pop("a.glb"))
    copy = read_mesh(tmp_path / "b.glb")
    assert not files
    np.testing.assert_array_equal(corners(copy.mesh), corners(square))
    np.testing.assert_array_equal(copy.read_atlases()[0].rgb, 255 - atlas)


def test_gltf_cannot_pull_in_other_files(tmp_path, gltf, atlas):
    document, save = gltf
    (tmp_path / "notes.txt").write_text("private" * 200)
    document["images"].append({"uri": "notes.txt"})
    with pytest.raises(CloseupError, match="no picture"):
        repack(read_mesh(save()), [Picture(atlas)])
    document["buffers"][0]["uri"] = "notes.txt"
    with pytest.raises(CloseupError, match=r"no \.bin"):
        read_mesh(save())


def test_gltf_with_a_loop_of_nodes(gltf):
    gltf[0]["nodes"][0]["children"] = [0]
    with pytest.raises(CloseupError, match="not a whole"):
        read_mesh(gltf[1]())


def save_ply(path, square, binary):
    header = (
        f"ply\nformat {'binary_little_endian' if binary else 'ascii'} 1.0\n"
        "comment TextureFile a.png\ncomment TextureFile maps\\B.png\nelement vertex 4\n"
        "property float x\nproperty float y\nproperty float z\nelement face 2\n"
        "property list uchar int vertex_indices\nproperty list uchar float texcoord\n"
        "property int texnumber\nend_header\n"
    )
    faces = zip(square.triangles, square.uv_corners(), (1, 0), strict=True)
    rows = [("<3f", row) for row in square.vertices]
    rows += [("<B3iB6fi", [3, *face, 6, *uvs.ravel(), page]) for face, uvs, page in faces]
    body = (
        struct.pack(layout, *row) if binary else (" ".join(map(str, row)) + "\n").encode()
        for layout, row in rows
    )
    path.write_bytes(header.encode() + b"".join(body))
    return path


@pytest.mark.parametrize("binary", [False, True])
def test_ply_with_two_textures(tmp_path, square, atlas, binary):
    write_picture(tmp_path / "a.png", atlas)
    write_picture(tmp_path / "b.png", atlas)
    found = read_mesh(save_ply(tmp_path / "a.ply", square, binary))
    np.testing.assert_array_equal(corners(found.mesh), corners(square))
    np.testing.assert_array_equal(found.mesh.uv_corners(), square.uv_corners())
    assert found.mesh.pages.tolist() == [1, 0]
    files = repack(found, found.read_atlases())
    assert files["a.ply"] == found.path.read_bytes().replace(b"maps\\B", b"b")


def test_ply_with_uvs_at_vertices_and_mixed_polygons(tmp_path):
    properties = "".join(f"property float {name}\r\n" for name in "xyzst")
    (tmp_path / "a.ply").write_bytes(
        f"ply\r\nformat ascii 1.0\r\nelement vertex 4\r\n{properties}element face 2\r\n"
        "property list uchar uint vertex_indices\r\nend_header\r\n"
        "0 0 0 0 0\r\n2 0 0 1 0\r\n2 1 0 1 1\r\n0 1 0 0 1\r\n4 0 1 2 3\r\n3 0 1 3\r\n".encode()
    )
    mesh = read_mesh(tmp_path / "a.ply").mesh
    assert mesh.triangles.tolist() == [[0, 1, 2], [0, 2, 3], [0, 1, 3]]
    np.testing.assert_array_equal(mesh.uvs * (2, 1), mesh.vertices[:, :2])


@pytest.mark.parametrize(("old", "new"), [("0 0 0\n", "\n"), ("3 0 1", "3 inf 1")])
def test_ply_with_a_bad_row_gets_one_line(tmp_path, recwarn, old, new):
    properties = "".join(f"property float {name}\n" for name in "xyz")
    text = (
        f"ply\nformat ascii 1.0\nelement vertex 3\n{properties}element face 1\n"
        "property list uchar int vertex_indices\nend_header\n0 0 0\n2 0 1\n2 1 0\n3 0 1 2\n"
    )
    (tmp_path / "a.ply").write_text(text)
    assert read_mesh(tmp_path / "a.ply").mesh.triangles.tolist() == [[0, 1, 2]]
    (tmp_path / "a.ply").write_text(text.replace(old, new))
    with pytest.raises(CloseupError, match="not a whole PLY"):
        read_mesh(tmp_path / "a.ply")
    assert not recwarn


def test_gltf_primitives_share_their_vertices(gltf, square):
    document, save = gltf
    alone = read_mesh(save()).mesh
    document["meshes"][0]["primitives"] *= 3
    mesh = read_mesh(save()).mesh
    assert len(mesh.vertices) == len(alone.vertices)
    np.testing.assert_array_equal(corners(mesh), np.tile(corners(square), (3, 1, 1)))


@pytest.mark.parametrize("source", [1, 2**32 - 1])
def test_gltf_texture_without_its_image(gltf, source):
    document, save = gltf
    document["textures"][0]["source"] = source
    with pytest.raises(CloseupError, match="not a whole glTF"):
        read_mesh(save())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["glb", "gltf", "text", "binary"])
def test_fuzzed(tmp_path, square, atlas, morphs, gltf, fuzz, kind):
    def use(path):
        source = read_mesh(path)
        assert np.isfinite(corners(source.mesh)).all()
        repack(source, source.read_atlases())

    write_glb(tmp_path / "a.glb", square, atlas, morphs=morphs)
    ply = save_ply(tmp_path / "a.ply", square, kind == "binary")
    fuzz({"glb": tmp_path / "a.glb", "gltf": gltf[1]()}.get(kind, ply), use)
