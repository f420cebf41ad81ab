import contextlib
import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from closeup import CloseupError
from closeup.imaging.pictures import (
    Picture,
    decode_picture,
    encode_picture,
    picture_size,
    read_picture,
    to_float,
    to_uint8,
    write_picture,
)

Y, X = np.mgrid[:24, :32]
RGB = np.dstack([X * 7, Y * 9, 200 - 3 * X - 2 * Y]).astype(np.uint8)
DEEP = RGB.astype(np.uint16) * 256 + 77
SRGB_PRIMARIES = [0.64, 0.33, 0.3, 0.6, 0.15, 0.06]


def error(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(float) - b).mean()


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("rgb", [RGB, DEEP], ids=["8", "16"])
@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("with_alpha", [False, True])
def test_lossless_round_trip(tmp_path, suffix, rgb, grey, with_alpha):
    picture = Picture(
        rgb[..., [0, 0, 0]] if grey else rgb, rgb[..., 1] if with_alpha else None, grey
    )
    if (suffix, rgb.dtype, grey, with_alpha) == (".tif", np.uint16, True, True):
        suffix = ".png"  # Pillow cannot identify that one kind of TIFF.
    write_picture(tmp_path / f"a{suffix}", picture)
    back = read_picture(tmp_path / f"a{suffix}")
    assert back.grey == grey and back.rgb.dtype == rgb.dtype and back.rgb.flags.writeable
    np.testing.assert_array_equal(back.rgb, picture.rgb)
    np.testing.assert_array_equal(back.alpha, picture.alpha)


@pytest.mark.parametrize(
    ("mode", "kind", "settings"),
    [
        ("RGB", "JPEG", {"progressive": True, "quality": 95}),
        ("CMYK", "JPEG", {"quality": 95}),
        ("CMYK", "TIFF", {}),
        ("RGBA", "PNG", {}),
        ("RGB", "WEBP", {"quality": 95}),
        ("RGB", "AVIF", {"quality": 95}),
        ("RGB", "TGA", {}),
        ("RGB", "WEBP", {"quality": 95, "exif": b"Exif\0\0damaged!"}),
        ("RGB", "JPEG", {"quality": 95, "icc_profile": b"damaged"}),
    ],
)
def test_any_format_under_a_wrong_name(tmp_path, mode, kind, settings):
    Image.fromarray(RGB).convert(mode).save(tmp_path / "写真 1.PNG", kind, **settings)
    picture = read_picture(tmp_path / "写真 1.PNG")
    assert error(picture.rgb, RGB) < 3 and picture.alpha is None


def test_heic():
    assert error(read_picture(Path(__file__).parent / "heic/gradient.heic").rgb, RGB) < 5


def test_palette_with_transparency(tmp_path):
    image = Image.fromarray(RGB).quantize(256)
    image.save(tmp_path / "a.png", transparency=0)
    picture = read_picture(tmp_path / "a.png")
    assert error(picture.rgb, RGB) < 5
    np.testing.assert_array_equal(picture.alpha == 0, np.array(image) == 0)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(tmp_path, orientation):
    image = Image.fromarray(RGB)
    exif = image.getexif()
    exif[0x0112] = orientation
    for name in ("a.png", "a.jpg", "a.tif"):
        image.save(tmp_path / name, exif=exif, **({"quality": 95} if "jpg" in name else {}))
    tag = (0x0112, "H", 1, orientation, True)
    tifffile.imwrite(
        tmp_path / "deep.tif", RGB * np.uint16(257), extratags=[tag], compression="lzw"
    )
    upright = ImageOps.exif_transpose(Image.open(tmp_path / "a.png"))
    for path in tmp_path.iterdir():
        assert error(to_uint8(read_picture(path).rgb), np.array(upright)) < 3, path
        assert picture_size(path) == upright.size, path


@pytest.mark.parametrize("shape", [(4, 4, 3), (4, 4)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_linear_profile_becomes_srgb(tmp_path, shape, dtype):
    white = [0.3127, 0.329, 1.0]
    if len(shape) == 3:
        profile = imagecodecs.cms_profile(
            "rgb", whitepoint=white, primaries=SRGB_PRIMARIES, gamma=1
        )
    else:
        profile = imagecodecs.cms_profile("gray", whitepoint=white, gamma=1)
    linear = np.full(shape, np.iinfo(dtype).max // 5, dtype)
    tifffile.imwrite(tmp_path / "a.tif", linear, iccprofile=profile, photometric=len(shape) - 1)
    rgb = read_picture(tmp_path / "a.tif").rgb
    assert rgb.dtype == dtype
    np.testing.assert_allclose(to_float(rgb), 1.055 * 0.2 ** (1 / 2.4) - 0.055, atol=0.004)


def test_srgb_profile_changes_nothing(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.png", icc_profile=imagecodecs.cms_profile("srgb"))
    np.testing.assert_array_equal(read_picture(tmp_path / "a.png").rgb, RGB)


def test_camera_raw(tmp_path):
    mosaic = np.full((64, 96), 13107, np.uint16)
    tags = [
        (33421, "H", 2, (2, 2), True),  # CFARepeatPatternDim
        (33422, "B", 4, (0, 1, 1, 2), True),  # CFAPattern
        (50706, "B", 4, (1, 4, 0, 0), True),  # DNGVersion
        (50717, "I", 1, 65535, True),  # WhiteLevel
        (50728, "2I", 3, (1, 1, 1, 1, 1, 1), True),  # AsShotNeutral
    ]
    tifffile.imwrite(tmp_path / "a.DNG", mosaic, photometric="cfa", extratags=tags)
    rgb = read_picture(tmp_path / "a.DNG").rgb
    assert rgb.shape == (64, 96, 3) and rgb.dtype == np.uint16
    np.testing.assert_allclose(to_float(rgb), 0.4845, atol=0.01)


def huge_png(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    png = encode_picture(RGB)
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b"", "empty"),
        (b"<html>Not found</html>", "not a picture"),
        (encode_picture(RGB, ".jpg")[:-60], "truncated"),
        (encode_picture(RGB)[:-60], "truncated"),
        (encode_picture(DEEP)[:-60], "truncated"),
        (huge_png(13_000), "megapixels"),
        (huge_png(60_000), "megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_file_gets_one_line(tmp_path, capfd, content, cause):
    if content is not None:
        (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(CloseupError, match=rf"bad\.jpg: .*{cause}"):
        read_picture(tmp_path / "bad.jpg")
    assert capfd.readouterr().err == ""


@given(st.sampled_from([".png", ".jpg", ".webp"]), st.integers(0, 10**6), st.binary(max_size=4))
def test_damage_gives_a_picture_or_our_error(suffix, place, junk):
    content = encode_picture(RGB, suffix)
    place %= len(content)
    with contextlib.suppress(CloseupError):
        damaged = content[:place] + junk + content[place + len(junk) :]
        assert decode_picture(damaged, "a").rgb.shape[2] == 3


def test_depth_comes_from_the_type():
    assert to_float(np.uint16([200]))[0] == pytest.approx(200 / 65535)
    levels = np.arange(256, dtype=np.uint8)
    np.testing.assert_array_equal(to_uint8(to_float(levels)), levels)
    np.testing.assert_array_equal(to_uint8(np.array([-0.1, 1.2])), [0, 255])
