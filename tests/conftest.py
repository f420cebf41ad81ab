from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the measuring data is not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def astronaut():
    """A public-domain photo, 512 px square, with one face at about (178, 62, 92, 118)."""
    from skimage import data

    picture = data.astronaut()
    picture.flags.writeable = False
    return picture


@pytest.fixture(scope="session")
def sharp_crop(astronaut):
    """That face as a crop of 208 px."""
    return astronaut[16:224, 120:328]


@pytest.fixture(scope="session")
def small_crop(sharp_crop):
    """That crop as a far camera would see it, 48 px across."""
    import cv2

    return cv2.GaussianBlur(
        cv2.resize(sharp_crop, (48, 48), None, 0, 0, cv2.INTER_AREA), (3, 3), 0.6
    )


@pytest.fixture
def outside_restorer(tmp_path):
    """Makes an ONNX file of GFPGAN's signature, which only resizes and multiplies its input."""
    import onnx

    def make(shape="512,512", zoom=1, gain=-1, weight=""):
        text = f"""<ir_version: 8, opset_import: ["": 17]>
            g ({weight} float[1,3,{shape}] x) => (float[1,3,P,Q] y)
            <float[4] zoom = {{1, 1, {zoom}, {zoom}}}, float gain = {{{gain}}}>
            {{ large = Resize<mode="cubic">(x, , zoom)  y = Mul(large, gain) }}"""
        onnx.save(onnx.parser.parse_model(text), path := tmp_path / "outside.onnx")
        return path

    return make
