import numpy as np
import pytest
import trimesh

from closeup import CloseupError, Picture, read_mesh, write_picture
from closeup.formats import mesh_file, obj
from closeup.formats.obj_write import write_obj
from closeup.formats.repack import repack

CLEAN = """mtllib a.mtl
v 0 0 0
v 2 0 0
v 2 1 0
v 0 1 0
vt 0 0
vt 1 0
vt 1 1
vt 0 1
usemtl skin
f 1/1 2/2 3/3
f 1/1 3/3 4/4
"""
FACES = "f 1/1 2/2 3/3\nf 1/1 3/3 4/4\n"


@pytest.fixture
def save(tmp_path, atlas):
    def save(text=CLEAN, link="a.png", picture="a.png", more=""):
        folder = tmp_path / "take"
        (folder / picture).parent.mkdir(parents=True, exist_ok=True)
        folder.mkdir(exist_ok=True)
        write_picture(folder / picture, atlas)
        (folder / "a.mtl").write_bytes(f"newmtl skin\r\nmap_Kd {link}\r\n{more}".encode())
        (folder / "a.obj").write_bytes(text.encode())
        return folder / "a.obj"

    return save


def copy(path, out):
    source = read_mesh(path)
    files = repack(source, [Picture(255 - atlas.rgb) for atlas in source.read_atlases()])
    for name, content in files.items():
        assert (out / name).resolve().is_relative_to(out)
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_bytes(content)
    return files


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(" ", "\t"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN.rstrip(),
        CLEAN.replace("\n", "  \n  "),
        CLEAN.replace(FACES, "f 1/1 2/2 3/3 4/4 # a quad\n"),
        CLEAN.replace(FACES, "f -4/-4 -3/-3 -2/-2 -1/-1\n"),
        CLEAN.replace("v 0 1 0\n", "").replace(FACES, "f -3/1 -2/2 -1/3\nv 0 1 0\nf 1/1 -2/3 -1/4"),
        CLEAN.replace(FACES, "vn 0 0 1\ng body\ns 1\nf 1/1/1 2/2/1 \\\n 3/3/1 4/4/1\nl 1 2\n"),
        CLEAN.replace("v 2 0 0", "v 2e0 +0 -0. 1 0.5 0.5#colours").replace("vt 1 1", "vt 1 1 0"),
        CLEAN.replace("v 2 0 0", "# from C:\\scans\\\nv 2 0 0"),
        CLEAN.replace("usemtl skin\n", ""),
        CLEAN.replace("a.mtl", ".\\A.MTL"),
        CLEAN.replace("a.mtl", "before renaming.mtl"),
    ],
    ids=lambda _: "",
)
def test_spellings_of_one_mesh(save, tmp_path, atlas, text):
    clean = read_mesh(save()).mesh
    copy(save(text), tmp_path / "out")
    for found in (read_mesh(save(text)), read_mesh(tmp_path / "out" / "a.obj")):
        for name in ("vertices", "triangles", "uvs", "uv_triangles", "pages"):
            np.testing.assert_array_equal(getattr(found.mesh, name), getattr(clean, name))
    np.testing.assert_array_equal(found.read_atlases()[0].rgb, 255 - atlas)


@pytest.mark.parametrize(
    ("link", "picture"),
    [
        ("maps\\My Atlas.PNG", "Maps/my atlas.png"),
        ("-s 1 1 1 -clamp on 2 é#.png", "2 é#.png"),
        ('"a b.png"', "a b.png"),
        ("a.png # skin", "a.png"),
        ("C:\\Users\\someone\\a.png", "a.png"),
        ("/gone/a.png", "textures/a.png"),
        ("../beside/a.png", "../beside/a.png"),
    ],
)
def test_links_are_found_and_copies_stay_inside(save, tmp_path, atlas, link, picture):
    path = save(link=link, picture=picture)
    assert copy(path, tmp_path / "out")["a.obj"] == path.read_bytes()
    copied = read_mesh(tmp_path / "out" / "a.obj")
    assert copied.atlases[0].resolve().is_relative_to(tmp_path / "out")
    np.testing.assert_array_equal(copied.read_atlases()[0].rgb, 255 - atlas)


def test_only_pictures_are_taken_along(save, tmp_path, atlas):
    path = save("mtllib ../notes.txt\n" + CLEAN, more="map_Ks ../notes.txt\nbump -bm 2 n.png\n")
    (tmp_path / "notes.txt").write_text("private")
    write_picture(path.parent / "n.png", atlas)
    files = copy(path, tmp_path / "out")
    assert sorted(files) == ["a.mtl", "a.obj", "a.png", "n.png"]
    assert b"notes" not in files["a.mtl"] and b"bump -bm 2 n.png" in files["a.mtl"]


def test_a_sound_library_keeps_its_bytes(save, tmp_path):
    path = save(link="./a.jpg", picture="a.jpg")
    files = copy(path, tmp_path / "out")
    assert files["a.mtl"] == path.with_suffix(".mtl").read_bytes() and files["a.jpg"][0] == 0xFF


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_the_atlas_comes_along_whichever_way_the_library_ends_its_lines(save, tmp_path, end):
    path = save()
    path.with_suffix(".mtl").write_bytes(f"newmtl skin{end}map_Kd a.png{end}".encode())
    assert set(copy(path, tmp_path / "out")) == {"a.obj", "a.mtl", "a.png"}


def test_materials_become_pages(save, atlas):
    faces = "f 1/1 2/2 3/3\nusemtl b\nf 1/1 3/3 4/4\nf 1 2 4\nusemtl c\nf 1/1 1/1 1/1\n"
    path = save(
        CLEAN.replace(FACES, faces), more="newmtl b\nmap_Kd b.png\nnewmtl c\nmap_Kd a.png\n"
    )
    found = read_mesh(path)
    assert found.mesh.pages.tolist() == [0, 1, -1, 0]
    with pytest.raises(CloseupError, match=r"b\.png: missing"):
        found.read_atlases()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("v 2 1 0", "v 2 nan 0", "vertex 3 is NaN"),
        ("v 2 1 0", "v 2,5 1 0", "'2,5'"),
        ("v 2 1 0", "v 2 1", "too few"),
        ("v 2 1 0", "v", "'v' line"),
        ("3/3 4/4", "3/3 9/4", "vertex that is not there"),
        ("3/3 4/4", "3/3 0/4", "vertex that is not there"),
        ("3/3 4/4", "3/3 4/-9", "UV that is not there"),
        ("3/3 4/4\n", "3/", "cut short"),
        (FACES, "", "no faces"),
    ],
)
def test_bad_mesh_gets_one_line(save, old, new, cause):
    with pytest.raises(CloseupError, match=rf"a\.obj: .*{cause}"):
        read_mesh(save(CLEAN.replace(old, new)))


@pytest.mark.parametrize(
    ("module", "limit", "most", "more"),
    [
        (mesh_file, "MAX_VERTICES", 4, "  v 0 0 0\n"),
        (mesh_file, "MAX_TRIANGLES", 3, "f 1 2 3 4\n"),
        (obj, "_MAX_UVS", 4, "vt 0 0\n"),
        (obj, "_MAX_LIBRARIES", 1, "mtllib b.mtl\n"),
        (obj, "_LONGEST_LINE", 200, "f" + " 1" * 300),
        (obj, "_LONGEST_LINE", 200, "f" + " 1\\\n" * 300),
    ],
)
def test_limits_refuse_before_any_number_is_read(save, monkeypatch, module, limit, most, more):
    monkeypatch.setattr(module, limit, most)
    assert len(read_mesh(save()).mesh.triangles) == 2
    with pytest.raises(CloseupError, match="over"):
        read_mesh(save(CLEAN.replace("v 2 0", "v two 0") + more))


@pytest.mark.parametrize("block", range(30, 60))
def test_a_block_may_end_anywhere(save, monkeypatch, block):
    path = save(CLEAN.replace(FACES, "f 1/1 \\\r\n2/2 \\\r\n3/3 4/4"))
    monkeypatch.setattr(obj, "_LONGEST_LINE", block)
    assert read_mesh(path).mesh.triangles.tolist() == [[0, 1, 2], [0, 2, 3]]


def test_written_mesh_opens_here_and_in_trimesh(tmp_path, square, atlas):
    write_obj(tmp_path / "my head.obj", square, atlas, normal_map=atlas[::-1])
    found, peer = read_mesh(tmp_path / "my head.obj"), trimesh.load(tmp_path / "my head.obj")
    np.testing.assert_array_equal(found.mesh.uv_corners(), square.uv_corners())
    np.testing.assert_array_equal(found.read_atlases()[0].rgb, atlas)
    np.testing.assert_array_equal(peer.triangles, square.vertices[square.triangles])
    np.testing.assert_array_equal(peer.visual.material.image, atlas)


@pytest.mark.parametrize("suffix", [".obj", ".mtl"])
def test_fuzzed(save, fuzz, tmp_path, suffix):
    path = save()
    fuzz(path.with_suffix(suffix), lambda _: copy(path, tmp_path / "out"))
