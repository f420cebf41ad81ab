"""The batched operations, against the libraries whose results they stand in for."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image

torch = pytest.importorskip("torch")

from closeup.face.crop import cut  # noqa: E402
from closeup.face.morphable.model import load_head_model  # noqa: E402
from closeup.imaging.pictures import encode_picture  # noqa: E402
from closeup.training.augment import resample  # noqa: E402
from closeup.training.augment.degrade import blur  # noqa: E402
from closeup.training.augment.framing import framings  # noqa: E402
from closeup.training.augment.jpeg import jpeg  # noqa: E402
from closeup.training.augment.occlude import occlude  # noqa: E402
from closeup.training.data.pack import read_pack  # noqa: E402
from closeup.training.data.photos import Photo, PhotoLabel  # noqa: E402
from closeup.training.data.store import PictureStore  # noqa: E402
from closeup.training.reconstructor.examples import ExampleMaker  # noqa: E402

CPU = torch.device("cpu")


def batch_of(picture, count=1):
    return torch.tensor(picture / 255).float().permute(2, 0, 1).repeat(count, 1, 1, 1)


def levels_apart(tensor, picture):
    return np.abs(255 * tensor.permute(1, 2, 0).numpy() - picture).mean()


@pytest.mark.parametrize("capacity", [None, 40])
def test_crops_lie_where_opencv_cuts_them(astronaut, capacity):
    soft = cv2.GaussianBlur(astronaut[:300], (0, 0), 3)
    photo = Photo(PhotoLabel("a", 512, 300, []), encode_picture(soft))
    centres = np.array([[220, 120], [10, 290], [250, 150]])
    transforms = framings(
        centres, np.array([1.3, 0.9, 0.4]), [20, -130, 0], 64, [True, False, False]
    )
    store = PictureStore(CPU, capacity=capacity)
    for _ in range(2):
        for crop, transform in zip(store.cut([photo] * 3, transforms, 64), transforms, strict=True):
            assert levels_apart(crop, cut(soft, transform, 64)) < 1
        store.windows([photo], np.array([0.3]), np.zeros((1, 2)), 8)
    assert store.cut([photo], transforms[1:2], 64, mirror_edges=False).amax(1).median() == 0


def test_each_picture_is_resized_to_its_own_size(sharp_crop):
    sizes = np.array([17, 40, 64, 31])
    small = resample.shrink(batch_of(sharp_crop, 4), sizes, np.arange(4))
    enlarged = resample.enlarge(small, sizes, 96)
    for number, method in enumerate(["BICUBIC", "BOX", "BILINEAR", "LANCZOS"]):
        size = int(sizes[number])
        theirs = np.array(
            Image.fromarray(sharp_crop).resize((size, size), Image.Resampling[method])
        )
        assert levels_apart(small[number, :, :size, :size], theirs) < 0.5
        theirs = cv2.resize(theirs, (96, 96), interpolation=cv2.INTER_CUBIC)
        assert levels_apart(enlarged[number], theirs) < 0.6


@pytest.mark.parametrize(("quality", "halve_chroma"), [(30, True), (70, False)])
def test_jpeg_loses_what_libjpeg_does(sharp_crop, quality, halve_chroma):
    file, picture = io.BytesIO(), sharp_crop[:100, :77]
    Image.fromarray(picture).save(file, "JPEG", quality=quality, subsampling=2 * halve_chroma)
    (ours,) = jpeg(batch_of(picture), np.array([quality]), halve_chroma)
    assert levels_apart(ours, np.array(Image.open(file))) < 0.4 * levels_apart(ours, picture)


def test_blur_moves_nothing():
    dots = torch.zeros(24, 3, 41, 41)
    dots[..., 20, 20] = 1
    blurred = blur(dots, np.random.default_rng(0), reach=2)
    assert blurred.numpy() == pytest.approx(blurred.flip(2, 3).numpy(), abs=1e-5)
    assert blurred.sum((2, 3)).numpy() == pytest.approx(1, abs=1e-4)
    assert blurred[..., 20, 20].min() < 0.2


def test_occluders_change_only_what_they_say_they_cover():
    pictures = torch.full((20, 3, 64, 64), 2.0)
    cover = occlude(pictures, np.full((20, 2), 32), np.full(20, 30), np.random.default_rng(0))
    assert torch.equal(cover[:, 0] > 1e-4, pictures[:, 0] < 2 - 1e-4)
    assert 0.005 < cover.mean((1, 2, 3)).min() < cover.mean((1, 2, 3)).max() < 0.3


def test_head_targets_follow_the_crop_as_a_fit_does(pack):
    model, photo = load_head_model(), read_pack(pack)[-1]
    transforms = framings(np.full((2, 2), 80), 0.8, 25, 112, [False, True])
    targets = ExampleMaker(model, CPU)._targets([photo] * 2, transforms, np.array([False, True]))
    fit = photo.label.head.fit().transformed(transforms[0])
    for number, true in enumerate([fit, fit.mirrored(model, 112)]):
        assert targets["rotation"][number] == pytest.approx(true.view_from_head, abs=1e-6)
        points = true.project(model.landmarks.points(true.identity, true.expression))
        assert targets["landmarks"][number] == pytest.approx(points, abs=1.5 * number + 1e-3)
