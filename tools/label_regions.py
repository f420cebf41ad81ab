"""Model-label the regions of portraits, for the parser.

    pip install transformers
    python tools/label_regions.py faces_sharp.pack faces_wild.pack -o regions.pack

The packs need head labels. SAM 2.1 outlines the skin and the person, prompted by the fitted head.
`worn.csv` names the photos to label and says what each face wears; a vision-language model wrote
it from contact sheets. Where these cannot tell two regions apart, a pixel is given both.
"""

import argparse
import csv
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from transformers import Sam2Config, Sam2Model

from closeup.face.morphable.model import load_head_model
from closeup.face.regions import Region
from closeup.geometry.rasterise import rasterise
from closeup.imaging.resample import resize
from closeup.training.data.pack import read_pack, recoded, write_pack
from closeup.training.data.photos import encode_regions

SAM = "facebook/sam2.1-hiera-tiny"
SAM_SIZE = 224  # one attention window; at its own 1024 it would take twenty times as long
LEAST_AGREEMENT = 0.8  # IoU between the skin found with a box and without


class Sam:
    def __init__(self):
        config = Sam2Config.from_pretrained(SAM)
        config.prompt_encoder_config.image_size = SAM_SIZE
        config.vision_config.backbone_feature_sizes = [[SAM_SIZE // s] * 2 for s in (4, 8, 16)]
        self._model = Sam2Model.from_pretrained(SAM, config=config, dtype=torch.bfloat16).eval()

    def look(self, rgb):
        picture = (resize(rgb, SAM_SIZE, SAM_SIZE) / 255 - (0.485, 0.456, 0.406)) / (
            0.229,
            0.224,
            0.225,
        )
        pixels = torch.from_numpy(picture).permute(2, 0, 1)[None].bfloat16()
        self._embeddings, self._size = self._model.get_image_embeddings(pixels), rgb.shape[1::-1]

    @torch.no_grad()
    def outline(self, inside, outside=(), box=None):
        """Logits (H, W) of the thing that holds some points and not others."""

        def scaled(points):
            share = ((np.array(points) + 0.5) / self._size).clip(0.01, 0.99)
            return torch.tensor(SAM_SIZE * share, dtype=torch.float32)

        found = self._model(
            image_embeddings=self._embeddings,
            input_points=scaled([*inside, *outside])[None, None],
            input_labels=torch.tensor([[[1] * len(inside) + [0] * len(outside)]]),
            input_boxes=None if box is None else scaled(box).view(1, 1, 4),
            multimask_output=False,
        )
        return cv2.resize(found.pred_masks[0, 0, 0].float().numpy(), self._size)


class Geometry:
    """What the fitted head says of each pixel."""

    def __init__(self, photo, model):
        self.fit, regions = photo.label.head.fit(), model.regions
        mesh = model.mesh(model.points(self.fit.identity, self.fit.expression))
        raster = rasterise(mesh, self.fit.camera(photo.label.width, photo.label.height))
        values = np.c_[model.mean, model.face, regions.neck, regions.ears, regions.beard]
        layers = raster.interpolate(values, mesh.triangles).transpose(2, 0, 1)
        self.x, self.y, self.z = layers[:3]
        self.face, self.neck, self.ears, self.beard = layers[3:] > 0.4
        self.head = raster.covered & ~self.neck
        rows, columns = np.indices(raster.covered.shape)
        chin, brow = self.fit.project(np.array([(0, -0.075, 0.04), (0, 0.06, 0.04)]))
        up = (brow - chin) / np.sum((brow - chin) ** 2)
        self.level = (columns - chin[0]) * up[0] + (rows - chin[1]) * up[1]  # 1 at the brows

    def grown(self, mask, metres):
        """The mask widened, or narrowed by a negative distance."""
        side = 2 * round(abs(metres) * self.fit.scale) + 1
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
        return (cv2.dilate if metres > 0 else cv2.erode)(mask.astype(np.uint8), disc) > 0


def outlines(sam, at):
    """The skin's logits with a box and without, and the person's."""
    side, turn = np.sign(at.fit.angles[0]), min(1, abs(at.fit.angles[0]) / 40)
    places = [
        (-0.045 * side, 0, 0.08),  # the cheek that faces the camera
        ((0.045 - 0.05 * turn) * side, 0.005, 0.085 + 0.025 * turn),  # the other, or the nose
        (-0.02 * side, -0.06, 0.095),
        (-0.01 * side, 0.06, 0.1),
        (0, 0.135, 0),
        (0.07, -0.17, 0),
        (-0.07, -0.17, 0),
    ]
    *face, crown, left, right = at.fit.project(np.array(places))
    x, y, width, height = cv2.boundingRect((at.face | at.ears).astype(np.uint8))
    boxed = sam.outline(face, [crown], [(x, y), (x + width, y + height)])
    return boxed, sam.outline(face, [crown]), sam.outline([*face[::2], crown, left, right])


def regions_of(photo, worn, at, boxed, free, whole):
    """Two maps (H, W), one of which is right at each pixel; None if SAM is at a loss."""
    on_head = [(logits > 0) & at.grown(at.head, 0.02) & ~at.neck for logits in (boxed, free)]
    if np.all(on_head, axis=0).sum() < LEAST_AGREEMENT * np.any(on_head, axis=0).sum():
        free = boxed  # Without a box it took the whole head, or a part of the face.
    features = at.face & (at.y < 0.07) & (at.y > -0.02)
    if not worn and np.mean(boxed[features] > 0) < 0.7:
        return None
    first, second = np.zeros((2, *boxed.shape), np.uint8)

    def paint(where, region, other=None):
        first[where], second[where] = region, region if other is None else other

    lab = cv2.GaussianBlur(cv2.cvtColor(photo.pixels(), cv2.COLOR_RGB2Lab), (0, 0), 1.2) * 1.0

    def distance_from(sample, lightness):
        """From the colour of some pixels, with their lightness weighed as given."""
        usual = np.median(lab[sample], axis=0) if sample.any() else np.full(3, 1e3)
        return np.linalg.norm((lab - usual) * (lightness, 1, 1), axis=2)

    bare = boxed + free > 0
    skin = bare & at.grown(at.head, 0.012) & ~(at.neck & ~at.grown(at.head, 0.004))
    opinions = np.array([whole > 0, photo.person_mask() > 127])
    person, perhaps = opinions.all(axis=0) | bare, opinions.any(axis=0)
    top = person & ~bare & (at.level > 1.25)
    from_top, from_skin = distance_from(top, 0.3), distance_from(skin, 0.12)
    from_chest = distance_from(person & ~bare & (at.level < -0.2) & (from_skin > 8), 0.3)
    cover = Region.HEADWEAR if "headwear" in worn else Region.HAIR
    paint(perhaps, Region.CLOTHES)
    paint(perhaps & (from_top < 18), Region.CLOTHES, cover)
    paint(perhaps & (from_top < 12) & (from_chest > 14), cover)
    paint(perhaps & (at.level > 0.1) & (from_top >= 12), Region.CLOTHES, Region.HAIR)
    paint(perhaps & (at.level > 0.5), cover, Region.HAIR)
    paint(perhaps & (at.level > 1.2), cover)
    throat = at.grown(at.neck, 0.02) & (at.level < 0.5) & person
    second[(throat | (perhaps & (at.level < 0))) & (from_skin < 14)] = Region.NECK
    paint(throat & (from_skin < np.where(free > 0, 12, 6)) & (from_skin < from_top), Region.NECK)
    second[perhaps & ~person] = Region.BACKGROUND
    second[at.head & (at.ears | at.beard | np.any(on_head, axis=0))] = Region.SKIN
    paint(skin, Region.SKIN)
    second[skin & ~at.face & ~np.all(on_head, axis=0)] = cover
    second[skin & (~at.face | (at.y > 0.07)) & (from_top < from_skin)] = cover
    paint(at.head & ~at.face & (at.y < 0.04) & (from_skin < 4) & (from_top > 12), Region.SKIN)
    paint(at.ears & (from_skin < 7) & (from_skin < 0.4 * from_top), Region.SKIN)
    inner = at.grown(at.face, -0.006) & (at.y < 0.045) & (np.abs(at.x) < 0.047)
    if "object" in worn:
        paint(at.grown(at.face, -0.004) & ~bare & (at.y < 0.045), Region.OBJECT)
        second[at.grown(at.head, 0.06) & (at.level < 1) & (first != Region.OBJECT)] = Region.OBJECT
    else:  # SAM leaves out some eyes, mouths and beards.
        paint(inner & (at.beard | (at.y < -0.02) | at.grown(skin, 0.006)), Region.SKIN)
    for eyewear in {"glasses", "sunglasses"} & worn:
        region = Region[eyewear.upper()]
        tall = 0.011 if region == Region.GLASSES else 0.015
        lenses = at.face & (np.hypot((np.abs(at.x) - 0.031) / 0.023, (at.y - 0.032) / tall) < 1)
        temples = at.head & (np.abs(at.y - 0.038) < 0.014) & (at.z > 0.01)
        second[at.grown(lenses, 0.02) | temples] = region
        paint(lenses, region)
    return first, second


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packs", type=Path, nargs="+")
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--worn", type=Path, default=Path(__file__).with_name("worn.csv"))
    arguments = parser.parse_args()
    with arguments.worn.open(encoding="utf-8") as file:
        worn = {row["photo"]: set(row["worn"].split()) for row in csv.DictReader(file)}
    sam, model, labelled = Sam(), load_head_model(), []
    for photo in (photo for pack in arguments.packs for photo in read_pack(pack)):
        name = photo.label.name
        if name in worn and photo.label.head:
            at = Geometry(photo, model)
            sam.look(photo.pixels())
            if found := regions_of(photo, worn[name], at, *outlines(sam, at)):
                label = replace(photo.label, regions=encode_regions(*found))
                labelled.append(recoded(replace(photo, label=label)))
    write_pack(arguments.out, labelled)


if __name__ == "__main__":
    main()
