"""A head as a GLB file that can be lit and animated."""

import cv2
import numpy as np

from closeup.face.morphable.model import Part
from closeup.face.pipeline import Face
from closeup.formats.glb_write import Animation, Material, Morphs, encode_glb


def encode_head(
    face: Face, albedo: bytes, normal_map: bytes | None, animation: Animation | None
) -> bytes:
    """The head at rest, with its expression as the morph targets' weights."""
    model, fit, texture = face.model, face.fit, face.texture
    rest = model.mesh(model.points(fit.identity, np.zeros_like(fit.expression)))
    morphs = Morphs(
        model.expression_names, model.expression, fit.expression, model.expression_normals
    )
    surface = cv2.merge([texture.occlusion, texture.roughness, np.zeros_like(texture.roughness)])
    skin, eyes = model.parts == Part.SKIN, model.parts == Part.EYE
    materials = [
        Material("skin", skin, 1, specular=0.7, normal_map=normal_map, surface_map=surface),
        Material("eyes", eyes, 0.12, specular=0.7),
        # Without shadows, a full sheen would turn the dark of the mouth grey.
        Material("mouth", ~skin & ~eyes, 0.4, specular=0.2),
    ]
    return encode_glb(
        rest, albedo, materials=materials, morphs=morphs, animation=animation, name="head"
    )
