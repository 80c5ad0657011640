"""The error that users are meant to read."""


class EhrkitError(Exception):
    """A mistake that the user can mend. The message names the cause and the remedy."""


class NoData(EhrkitError):
    """The store lacks what was asked for. Another source, or another part of a study, may go on."""
