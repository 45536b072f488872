"""Progress on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm


@contextmanager
def progress_bar(title: str, total: int | None, unit: str = "it") -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each amount done. Work that ends within two seconds shows nothing."""
    with tqdm(desc=title, total=total, unit=unit, unit_scale=unit == "B", delay=2, mininterval=1) as bar:
        yield bar.update
