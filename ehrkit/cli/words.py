"""Telling a command line's names from its flags, before the parser knows all the flags."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any


def takes_value(params: Iterable[Any]) -> dict[str, bool]:
    """Each spelling of these flags, and whether the next word belongs to it."""
    return {
        flag: not getattr(param, "is_flag", False)
        for param in params
        for flag in (*param.opts, *param.secondary_opts)
        if flag.startswith("-")
    }


def positions_of_names(
    words: Sequence[str], flags: Mapping[str, bool], names: Container[str] = ()
) -> Iterator[int]:
    """Where the words stand that are neither flags nor their values.

    A flag that is not among `flags` is taken to have a value, unless one of `names` follows it.
    """
    flag = None
    for position, word in enumerate(words):
        if flag and flags.get(flag, not (word in names or word.startswith("-"))):
            flag = None
        elif word == "--":
            yield from range(position + 1, len(words))
            return
        elif word.startswith("-"):
            # `--seed=1` and `-oKEY=VALUE` hold their values.
            flag = None if "=" in word else word
        else:
            flag = None
            yield position
