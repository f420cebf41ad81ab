from dataclasses import replace

import numpy as np

from closeup.capture.colour.grade import fit_grade
from closeup.capture.colour.summary import colour_notes
from closeup.capture.colour.table import apply_table, tabulate
from closeup.capture.texture.retexture import view_visibility
from closeup.imaging.filters import blur
from closeup.imaging.measure import ciede2000
from closeup.imaging.pictures import Picture, to_float, to_uint8


def errors(filmed, tables):
    """Each camera's CIEDE2000 from the truth, without the detail that no table can give back."""
    found = []
    for view in filmed.scene.views:
        ours = apply_table(tables[view.camera.name], to_float(view.picture))
        inside = view_visibility(filmed.scene.mesh, view).weight == 1
        found.append(
            ciede2000(blur(ours, 1.5), blur(filmed.true_picture(view.camera), 1.5), inside)
        )
    return np.array(found)


def test_each_camera_gets_the_true_colours_and_beats_the_papers_one_map(filmed):
    ours = errors(filmed, fit_grade([filmed.scene], filmed.stills).tables.cameras)
    paper = errors(filmed, fit_grade([filmed.scene], filmed.stills, "srat").tables.cameras)
    untouched = errors(filmed, dict.fromkeys(filmed.truth.camera_angles, tabulate()))
    assert ours.max() < 2.2
    assert ours.mean() < 0.6 * paper.mean() < 0.6 * untouched.mean()


def test_one_side_lit_still_of_the_front_corrects_the_back_too(filmed):
    front = next(still for still in filmed.stills if filmed.truth.still_angles[still.name] == 0)
    light = np.linspace(0.88, 1.12, front.rgb.shape[1], dtype=np.float32)[:, None]
    grade = fit_grade([filmed.scene], [replace(front, rgb=front.rgb * light)])
    assert errors(filmed, grade.tables.cameras).max() < 3
    assert "Too few couples" in colour_notes(grade)[0]


def test_stills_of_something_else_change_nothing(filmed, astronaut):
    still = filmed.stills[0]
    other = to_float(astronaut[: len(still.mask), 100 : 100 + still.mask.shape[1]])
    grade = fit_grade([replace(filmed.scene, views=[])], [replace(still, rgb=other)])
    assert not grade.couples
    np.testing.assert_array_equal(grade.tables.atlas, tabulate())


def test_the_stills_show_which_way_is_up_in_any_units(filmed):
    mesh = filmed.scene.mesh
    lying = replace(mesh, vertices=1000 * mesh.vertices[:, [1, 2, 0]] * (-1, -1, 1) + 5000)
    grade = fit_grade([replace(filmed.scene, mesh=lying, views=[])], filmed.stills[:3])
    np.testing.assert_array_equal(grade.up, (-1, 0, 0))
    assert min(couple.agreement for couple in grade.couples) > 0.5


def test_a_placeholder_atlas_is_not_believed(filmed):
    grey = Picture(np.full((64, 64, 3), 128, np.uint8))
    grade = fit_grade([replace(filmed.scene, atlases=[grey])], [])
    assert not grade.tables.atlas_is_true
    red = apply_table(grade.tables.cameras["cam00"], np.uint8([[200, 40, 40]]))[0]
    assert red[0] > 160 and red[1] < 80


def test_an_atlas_is_doubted_only_as_far_as_the_cameras_disagree_with_it(filmed):
    views = [
        replace(view, picture=to_uint8(filmed.true_picture(view.camera)))
        for view in filmed.scene.views
    ]
    blotches = 1 + 1.5 * blur(np.random.default_rng(0).normal(size=(512, 512, 3)), 8)
    clean, blotchy = (
        fit_grade([replace(filmed.scene, views=views, atlases=[Picture(to_uint8(atlas))])], [])
        for atlas in (filmed.atlas, to_float(filmed.atlas) * blotches)
    )
    assert clean.tables.blend_weight < 0.2
    assert blotchy.tables.blend_weight == 1
