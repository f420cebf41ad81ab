import numpy as np

from closeup.face.appearance.wrinkles import add_detail
from closeup.face.morphable.model import load_head_model
from closeup.geometry.distance import surface_distances

MODEL = load_head_model()
MESH = MODEL.mesh(MODEL.mean)


def test_a_dark_line_on_the_forehead_becomes_a_shallow_groove():
    albedo = np.full((512, 512, 3), 0.6, np.float32)
    albedo[125:128, 220:292] = 0.4
    detail = add_detail(MODEL, MESH, albedo)
    assert -0.001 < detail.displacement[126, 256] < -0.0002
    assert detail.normal_map[123, 256, 1] < 0.48 < 0.52 < detail.normal_map[129, 256, 1]
    assert len(detail.mesh.triangles) == 4 * len(MESH.triangles)
    assert surface_distances(detail.mesh.vertices, MESH).max() < 0.003
