"""Errors whose message is written for the user."""

import re


def without_sequences(text: str) -> str:
    """For text that is logged or kept beyond its job, and may quote a query."""
    return re.sub(r"[A-Z]{15,}", "[sequence]", text)


class FoldjuryError(Exception):
    """Something that Foldjury cannot do, with the cause."""


class InputError(FoldjuryError, ValueError):
    """A sequence, file or option that cannot be used."""

    field: str | None = None  # of a request, where one is the cause


class UnavailableError(FoldjuryError):
    """A model, program or database that this machine lacks."""
