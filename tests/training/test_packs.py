import os
import shutil
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from closeup import CloseupError, pack_photos
from closeup.cli.main import main
from closeup.training.data import codec
from closeup.training.data.pack import read_pack
from closeup.training.data.photos import Photo


def test_a_pack_holds_labels_and_keeps_to_its_size(pack, tmp_path):
    labels = [(len(p.label.faces), bool(p.label.head), p.rendered) for p in read_pack(pack)]
    assert labels == [(1, True, False)] * 4 + [(1, True, True)] * 6
    assert main(["pack", str(pack), "-o", str(tmp_path / "small.pack"), "--megabytes", "0.06"]) == 0
    assert 30_000 < (tmp_path / "small.pack").stat().st_size <= 60_000
    for photo in read_pack(tmp_path / "small.pack"):
        assert photo.pixels().shape == (photo.label.height, photo.label.width, 3)


def test_no_metadata_goes_into_a_pack(sharp_crop, tmp_path):
    exif = Image.Exif()
    exif[0x013B] = "An Artist"
    exif.get_ifd(0x8825)[0x001C] = "Somewhere Private"
    Image.fromarray(sharp_crop).save(tmp_path / "a.jpg", exif=exif)
    with zipfile.ZipFile(pack_photos([tmp_path / "a.jpg"], tmp_path / "a.pack").path) as pack:
        content = b"".join(map(pack.read, pack.namelist()))
    for secret in (b"An Artist", b"Somewhere Private"):
        assert secret in (tmp_path / "a.jpg").read_bytes() and secret not in content


def test_a_damaged_photo_is_counted_and_any_name_is_taken(folder, tmp_path, capsys):
    (photos := tmp_path / "photos").mkdir()
    shutil.copy(folder / "0.png", photos / (name := os.fsdecode(b"gr\xfcn.png")))
    (photos / "damaged.jpg").write_bytes(b"\xff\xd8\xff junk")
    assert main(["pack", str(photos), "-o", str(tmp_path / "a.pack")]) == 1
    assert "1 of 2 photos" in capsys.readouterr().err
    (photo,) = read_pack(tmp_path / "a.pack")
    assert photo.label.name == name and photo.held_out  # as the CRC of those bytes has it


@given(
    st.integers(1, 40), st.integers(1, 40), st.sampled_from([(), (3,)]), st.sampled_from([4, 22])
)
def test_the_codec_errs_by_less_than_half_a_step(height, width, channels, step):
    pixels = 255 * np.random.default_rng(height).integers(2, size=(height, width, *channels))
    decoded = codec.decode(codec.encode(pixels.astype(np.uint8), step))
    assert decoded.shape == pixels.shape
    assert np.sqrt(np.mean((decoded - pixels) ** 2)) < step / 2


@pytest.mark.parametrize("kept", [0, 10, 200])
def test_a_damaged_picture_is_named(pack, kept):
    photo = read_pack(pack)[0]
    with pytest.raises(CloseupError, match=r"0\.png: damaged"):
        Photo(photo.label, photo.encoded[:kept]).pixels()
