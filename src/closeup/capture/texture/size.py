"""How large a frame's atlases are made."""

from dataclasses import replace

from closeup.capture.scene import Scene
from closeup.imaging.pictures import Picture
from closeup.imaging.resample import resize


def towards_size(scene: Scene, side: int) -> tuple[Scene, int]:
    """The scene, and the scale, from which atlases come out at least `side` texels long.

    The frames are baked at no more than twice an atlas's size, so a small one is stretched first.
    """
    longest = max((max(page.shape[:2]) for page in scene.pages), default=side // 2)
    if longest >= side:
        return scene, 1
    scale = 2 if scene.views or 2 * longest >= side else 4
    start = -(-side // scale)
    atlases = [a if max(a.rgb.shape[:2]) >= start else at_size(a, start) for a in scene.atlases]
    return replace(scene, atlases=atlases), scale


def at_size(atlas: Picture, side: int) -> Picture:
    """The atlas in its own proportions, with `side` texels on its longer side."""
    if (longest := max(atlas.rgb.shape[:2])) == side:
        return atlas
    height, width = (max(1, round(length * side / longest)) for length in atlas.rgb.shape[:2])
    alpha = None if atlas.alpha is None else resize(atlas.alpha, width, height)
    return replace(atlas, rgb=resize(atlas.rgb, width, height), alpha=alpha)
