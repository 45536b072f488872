"""Trained weights: safetensors files that carry a format version."""

import hashlib
from importlib.resources import files
from pathlib import Path
from typing import TypeVar

from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from foldjury.errors import FoldjuryError
from foldjury.files import staged_file

FORMAT_VERSION = 1
Module = TypeVar("Module", bound=nn.Module)


class Weights:
    """The files in `folder`, and the shipped ones for whatever it lacks."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, name: str) -> Path:
        own = self.folder / f"{name}.safetensors"
        return own if own.exists() else Path(str(files("foldjury.models"))) / own.name

    def tensors(self, name: str) -> dict[str, Tensor]:
        path = self.path(name)
        with safe_open(path, "pt") as file:
            if int(file.metadata()["format"]) > FORMAT_VERSION:
                raise FoldjuryError(f"{path} was trained by a later release: upgrade Foldjury to use it")
        return {key: tensor.float() for key, tensor in load_file(path).items()}

    def load(self, name: str, module: Module) -> Module:
        module.load_state_dict(self.tensors(name))
        return module.eval().requires_grad_(False)

    def save(self, name: str, tensors: dict[str, Tensor]) -> None:
        plain = {key: tensor.detach().contiguous() for key, tensor in tensors.items()}
        with staged_file(self.folder / f"{name}.safetensors") as path:
            path.write_bytes(save(plain, {"format": str(FORMAT_VERSION)}))

    def digest(self, *names: str) -> str:
        return hashlib.sha256(b"".join(self.path(name).read_bytes() for name in names)).hexdigest()[:16]
