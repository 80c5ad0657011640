"""What a note can say of a thing that it names."""

from enum import IntEnum


class Status(IntEnum):
    AFFIRMED = 0
    NEGATED = 1
    UNCERTAIN = 2
    HYPOTHETICAL = 3
    FAMILY = 4
    ALLERGY = 5
