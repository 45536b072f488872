"""Errors whose message is written for the user."""


class FoldjuryError(Exception):
    """Something that Foldjury cannot do, with the cause."""


class InputError(FoldjuryError, ValueError):
    """A sequence, file or option that cannot be used."""


class UnavailableError(FoldjuryError):
    """A model, program or database that this machine lacks."""
