"""What searches share: the library, its index and the networks. Each is loaded on first use, once."""

import threading
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar

from torch import Tensor

from foldjury.errors import UnavailableError
from foldjury.features.distogram import DistogramNetwork
from foldjury.features.esm import locate
from foldjury.features.language import LanguageFeatures, language_features, load_esm
from foldjury.features.profile import Profile
from foldjury.features.query import QueryFeatures, describe_query
from foldjury.features.templates import TemplateIndex, open_index
from foldjury.features.towers import QueryTower, TemplateTower, load_towers
from foldjury.ledger import FileLedger, Ledger
from foldjury.library.catalogue import open_library
from foldjury.library.format import Library
from foldjury.progress import progress_bar
from foldjury.settings import Settings
from foldjury.weights import Module, Weights

Value = TypeVar("Value")


def once(method: Callable[..., Value]) -> Callable[..., Value]:
    """Remember a method's value for each object and arguments. A thread that asks meanwhile waits for it."""

    @wraps(method)
    def remembered(self: Any, *args: Any) -> Value:
        slot = vars(self).setdefault("_once", {}).setdefault((method, args), [threading.Lock()])
        with slot[0]:
            if len(slot) == 1:
                slot.append(method(self, *args))
        return slot[1]

    return remembered


class Resources:
    def __init__(self, settings: Settings, weights: Weights | None = None) -> None:
        self.settings = settings
        self.weights = weights or Weights(settings.home / "models")
        self.ledger: Ledger = FileLedger(settings.home / "remote")

    @once
    def library(self) -> Library:
        return open_library(self.settings.home, self.settings.library)

    @once
    def towers(self) -> tuple[QueryTower, TemplateTower]:
        return load_towers(self.weights)

    @once
    def network(self, name: str, kind: Callable[[], Module]) -> Any:
        return self.weights.load(name, kind())

    def describe(self, sequence: str, homologues: Profile) -> QueryFeatures:
        language = None if isinstance(found := self.language(), UnavailableError) else found
        return describe_query(
            sequence, homologues, self.towers()[0], self.network("distogram", DistogramNetwork), language
        )

    @once
    def tensors(self, name: str) -> dict[str, Tensor]:
        return self.weights.tensors(name)

    @once
    def digest(self, *names: str) -> str:
        return self.weights.digest(*names)

    @once
    def index(self) -> TemplateIndex:
        library, digest = self.library(), self.digest("towers", "codebooks")
        with progress_bar(f"Indexing library '{library.name}' (once)", len(library)) as advance:
            cache = self.settings.home / "cache"
            return open_index(cache, library, self.towers()[1], self.tensors("codebooks"), digest, advance)

    @once
    def language(self) -> Callable[[str], LanguageFeatures] | UnavailableError:
        """ESM-2, or why it is missing."""
        try:
            return partial(language_features, load_esm(locate(self.settings.esm)), self.tensors("probe")["weights"])
        except UnavailableError as error:
            return error
