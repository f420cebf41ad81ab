"""The photos that the albedo prior learns from, person by person."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from closeup.errors import CloseupError
from closeup.face.appearance.views import HeadView, surfaces_by_colour
from closeup.face.morphable.model import load_head_model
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
            people[photo.person].append((photo, photo.label.head.fit()))
    if len(people) < FEWEST_PEOPLE:
        raise CloseupError(
            f"The data shows {len(people)} people; give {FEWEST_PEOPLE} or more, so that no one "
            "can be recognised in their average."
        )
    model = load_head_model(options.models)
    for shots in progress(list(people.values()), "Unwrapping"):
        views = []
        for photo, fit in shots:
            picture, person = to_float(photo.pixels()), photo.person_mask() > 128
            views.append(HeadView(picture, fit, surfaces_by_colour(model, picture, fit, person)))
        yield views
