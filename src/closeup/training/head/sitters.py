"""The photos that the albedo prior learns from, person by person."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from closeup.errors import CloseupError
from closeup.face.appearance.parsing import parse_face
from closeup.face.appearance.views import HeadView
from closeup.face.crop import Window
from closeup.imaging.pictures import to_float
from closeup.jobs.progress import progress
from closeup.options.common import CommonOptions
from closeup.training.data.photos import Photo
from closeup.training.labelling.heads import with_own_heads

FEWEST_PEOPLE = 20  # so that the mean is no one's face


def sitters_views(photos: Sequence[Photo], options: CommonOptions) -> Iterator[list[HeadView]]:
    """Each person's photos, with their fitted heads. Those who are held out stay out."""
    wanted = [photo for photo in photos if not (photo.held_out or photo.rendered)]
    if not all(photo.label.head for photo in wanted):
        wanted = with_own_heads(wanted, options)
    people = defaultdict(list)
    for photo in wanted:
        if photo.label.head:
            people[photo.person].append(photo)
    if len(people) < FEWEST_PEOPLE:
        raise CloseupError(
            f"The data shows {len(people)} people; give {FEWEST_PEOPLE} or more, so that no one "
            "can be recognised in their average."
        )
    for own in progress(list(people.values()), "Unwrapping"):
        yield [head_view(photo, options) for photo in own]


def head_view(photo: Photo, options: CommonOptions) -> HeadView:
    """The crop around a photo's labelled head, parsed."""
    assert photo.label.head
    pixels = photo.pixels()
    window = Window.around(tuple(photo.label.faces[0].box), pixels.shape)  # type: ignore[arg-type]
    crop, fit = to_float(window.crop(pixels)), photo.label.head.fit()
    parsing = parse_face(crop, options, fit.angles[2]).within(window.inside(pixels.shape[1::-1]))
    return HeadView(crop, fit.transformed(window.from_photo(window.side)), parsing)
