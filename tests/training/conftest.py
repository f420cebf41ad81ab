import pytest

from closeup import PackOptions, pack_photos
from closeup.imaging.pictures import write_picture
from closeup.imaging.resample import resize


@pytest.fixture(scope="session")
def folder(astronaut, tmp_path_factory):
    path = tmp_path_factory.mktemp("photos")
    for number in range(4):
        crop = astronaut[:256, 90 + 4 * number :][:, :256]
        write_picture(path / f"{number}.png", resize(crop, 320, 320))
    return path


@pytest.fixture(scope="session")
def pack(folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("pack") / "a.pack"
    return pack_photos([folder], path, PackOptions(heads=True, renders=3)).path


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    """Backbones keep their random weights."""
    pytest.importorskip("torch")
    monkeypatch.setattr("closeup.training.backbone.pretrained_weights", lambda *_: {})
