"""ESM-2 (Lin et al. 2023), run for inference from its Hugging Face weights.

A forward pass of our own spares users the Transformers library, and hands over each layer's attention without
keeping all 600 maps in memory.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from foldjury.errors import UnavailableError

FILES = ("config.json", "vocab.txt", "model.safetensors")
# Inference scales embeddings by the share of tokens that training left unmasked.
UNMASKED_SHARE = 1 - 0.15 * 0.8


def locate(source: str) -> Path:
    """The folder of an ESM-2 model. A Hugging Face name is downloaded once, with a progress bar."""
    if source.lower() == "none":
        raise UnavailableError("ESM-2 is turned off (FOLDJURY_ESM=none)")
    if (folder := Path(source).expanduser()).is_dir():
        return folder
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        paths = [try_to_load_from_cache(source, name) or hf_hub_download(source, name) for name in FILES]
    except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
        cause = str(error).partition("\n")[0]
        raise UnavailableError(f"ESM-2 '{source}' is not a folder and could not be downloaded: {cause}") from error
    return Path(str(paths[-1])).parent


class Esm:
    def __init__(self, folder: Path) -> None:
        try:
            config = json.loads((folder / "config.json").read_text())
            self.tokens = {token: i for i, token in enumerate((folder / "vocab.txt").read_text().split())}
            self.weights = load_file(folder / "model.safetensors")
            self.depth: int = config["num_hidden_layers"]
            self.heads: int = config["num_attention_heads"]
            self.width: int = config["hidden_size"]
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            raise UnavailableError(f"{folder} does not hold ESM-2's {', '.join(FILES)}: {error}") from error

    def _linear(self, name: str, x: Tensor) -> Tensor:
        # On AMD's processors, oneDNN is up to twice as fast as the default, MKL. It keeps code for each shape it meets.
        rows = functional.pad(x, (0, 0, 0, -len(x) % 8)).to_mkldnn() if torch.backends.mkldnn.is_available() else x
        out = functional.linear(rows, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])
        return out.to_dense()[: len(x)]

    def _norm(self, name: str, x: Tensor) -> Tensor:
        return functional.layer_norm(x, (self.width,), self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def layers(self, sequence: str) -> Iterator[tuple[Tensor, Tensor]]:
        """Each layer's output (residues, width) and attention (heads, residues, residues)."""
        tokens = torch.tensor([self.tokens.get(t, self.tokens["X"]) for t in ("<cls>", *sequence, "<eos>")])
        x = self.weights["esm.embeddings.word_embeddings.weight"][tokens] * UNMASKED_SHARE
        size = self.width // self.heads
        angles = torch.outer(torch.arange(len(x)).float(), 10000 ** (-torch.arange(0, size, 2) / size)).repeat(1, 2)
        cos, sin = angles.cos(), angles.sin()
        sin[:, : size // 2] *= -1

        def rotate(heads: Tensor) -> Tensor:
            return heads * cos + heads.roll(size // 2, -1) * sin

        for depth in range(self.depth):
            layer = f"esm.encoder.layer.{depth}"
            normed = self._norm(f"{layer}.attention.LayerNorm", x)
            query, key, value = (
                self._linear(f"{layer}.attention.self.{part}", normed).view(-1, self.heads, size).transpose(0, 1)
                for part in ("query", "key", "value")
            )
            attention = torch.softmax(rotate(query * size**-0.5) @ rotate(key).transpose(1, 2), -1)
            x = x + self._linear(f"{layer}.attention.output.dense", (attention @ value).transpose(0, 1).flatten(1))
            inner = self._linear(f"{layer}.intermediate.dense", self._norm(f"{layer}.LayerNorm", x))
            x = x + self._linear(f"{layer}.output.dense", functional.gelu(inner))
            if depth == self.depth - 1:
                x = self._norm("esm.encoder.emb_layer_norm_after", x)
            yield x[1:-1], attention[:, 1:-1, 1:-1]
