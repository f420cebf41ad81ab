"""Networks that judge a portrait and took no part in training."""

from functools import cache
from importlib.metadata import distribution

import cv2
import numpy as np
import torch
from skimage.transform import SimilarityTransform

from closeup.face.crop import cut

_CROP = 112
_EYES_AND_MOUTH = _CROP * np.array([[0.27, 0.33], [0.73, 0.33], [0.5, 0.79]])
_NEIGHBOURS = 3


@cache
def _dino():
    from transformers import Dinov2Model

    return Dinov2Model.from_pretrained("facebook/dinov2-small").eval()


def face_crop(picture, landmarks):
    """The face alone, in a grey oval, aligned by its 68 landmarks."""
    points = [landmarks[part].mean(axis=0) for part in (np.s_[36:42], np.s_[42:48], np.s_[48:68])]
    aligning = SimilarityTransform.from_estimate(np.array(points), _EYES_AND_MOUTH).params[:2]
    oval = cv2.ellipse(np.zeros((_CROP, _CROP), np.uint8), ((55.5, 55.5), (100, 112), 0), 1, -1)
    return np.where(oval[..., None], cut(picture, aligning, _CROP), 128).astype(np.uint8)


def crop_features(crops):
    """DINOv2's class token (N, 384) of each face crop, at unit length."""
    batch = torch.tensor((np.array(crops) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225))
    with torch.no_grad():
        parts = batch.float().permute(0, 3, 1, 2).split(16)
        tokens = torch.cat([_dino()(part)[0][:, 0] for part in parts])
    return torch.nn.functional.normalize(tokens, dim=1).numpy()


def strangeness(features, real):
    """Each face's distance to the real faces most like it, over that between real faces."""

    def nearest(cosines):
        return 1 - np.sort(cosines, axis=1)[:, -_NEIGHBOURS:].mean(axis=1)

    return nearest(features @ real.T) / nearest(real @ real.T - 2 * np.eye(len(real))).mean()


@cache
def _dlib(kind, name):
    import dlib

    folder = distribution("face_recognition_models").locate_file("face_recognition_models/models")
    return getattr(dlib, kind)(f"{folder}/{name}.dat")


def _shape(truth, points):
    import dlib

    box = dlib.rectangle(*(round(len(truth) * share) for share in (0.22, 0.28, 0.78, 0.84)))
    return _dlib("shape_predictor", f"shape_predictor_{points}_face_landmarks")(truth, box)


def true_landmarks(truth):
    """dlib's 68 landmarks on a sharp portrait that is framed as FFHQ's are."""
    return np.array([(point.x, point.y) for point in _shape(truth, 68).parts()], float)


def identity_features(pictures, truths):
    """dlib's face descriptors, each aligned by the true picture's landmarks."""
    describer = _dlib("face_recognition_model_v1", "dlib_face_recognition_resnet_model_v1")
    pairs = zip(pictures, truths, strict=True)
    return np.array([describer.compute_face_descriptor(p, _shape(truth, 5)) for p, truth in pairs])
