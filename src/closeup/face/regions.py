"""What a pixel of a face's crop can show. Training imports this on a host without OpenCV."""

from enum import IntEnum

PARSER_SIZE = 96


class Region(IntEnum):
    """The parser's classes, in the order of its output."""

    BACKGROUND = 0  # other people too
    SKIN = 1  # with its own eyes, brows, lips, beard, ears and bald scalp
    HAIR = 2
    GLASSES = 3  # clear ones, frame and lenses
    SUNGLASSES = 4  # and dark visors
    HEADWEAR = 5  # caps, scarves, and helmets with their straps and grilles
    OBJECT = 6  # hands, microphones, masks and whatever else stands in front
    NECK = 7  # where it is bare
    CLOTHES = 8
