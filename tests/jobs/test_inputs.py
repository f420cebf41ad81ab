from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from closeup.jobs.inputs import list_inputs

AWKWARD = [
    f"{folder}{stem}.{kind}"
    for folder in ("", "x/", "y/x/")
    for stem in ("a", "A", "a-jpg", "x-a", "a-1")
    for kind in ("jpg", "png")
]


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_folders_as_people_keep_them(tmp_path):
    make(tmp_path, "b 1.JPG", "день/a.jpg", "._a.jpg", ".DS_Store", "notes.txt", "out/c.jpg")
    make(tmp_path, ".cache/d.jpg", "__MACOSX/e.jpg")
    sources = list_inputs([tmp_path, tmp_path / "b 1.JPG", "gone.jpg"], {".jpg"}, tmp_path / "out")
    assert [source.name for source in sources] == ["b 1", "a", "gone"]


def test_shared_stems_get_predictable_names():
    paths = ["x/a.jpg", "x/a.png", "x/b.jpg", "y/B.jpg", "1/z/c.jpg", "2/z/c.jpg", "d.jpg"]
    names = [source.name for source in list_inputs(paths, {".jpg"})]
    assert names == ["a-jpg", "a-png", "x-b", "y-B", "c-1", "c-2", "d"]


@given(st.lists(st.sampled_from(AWKWARD), min_size=1))
def test_names_never_clash(paths):
    names = [source.name.lower() for source in list_inputs(map(Path, paths), {".jpg"})]
    assert len(set(names)) == len(set(paths))
