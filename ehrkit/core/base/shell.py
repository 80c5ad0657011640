"""Commands that are printed for the user to paste into a terminal."""

import os
import re
import shlex
from collections.abc import Iterable

# What some shell would still read inside double quotes.
_ALIVE_IN_DOUBLE_QUOTES = re.compile(r'["$`]|\\\\|\\$')


def shell_command(words: Iterable[str], windows: bool = os.name == "nt") -> str:
    """The words, quoted for this system's shells. `shlex.split` gives them back on any system."""
    return " ".join(map(_for_windows if windows else shlex.quote, words))


def _for_windows(word: str) -> str:
    """Command Prompt knows only double quotes. Where those fail, PowerShell takes single ones."""
    if re.fullmatch(r"[\w+=:./-]+", word):
        return word
    return shlex.quote(word) if _ALIVE_IN_DOUBLE_QUOTES.search(word) else f'"{word}"'
