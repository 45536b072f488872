"""Two networks that describe residues in the same terms: one reads the query, the other a template.

The dot product of a query's and a template's vectors is the log-odds that the two residues should be aligned.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from foldjury.features.environment import EDGE_FEATURES, NODE_FEATURES, Environment
from foldjury.features.language import LAYERS, WIDTH
from foldjury.features.profile import BACKGROUND, Profile, contrast, one_hot, smooth
from foldjury.structure.alphabet import DSSP_STATES
from foldjury.weights import Weights

STRUCTURE_SIZE = 32
EMBEDDING_SIZE = 64
BURIAL_CLASSES = 5
EVIDENCE = 41
SPACER = 4  # rows between the chains of a batch: as far as a convolution reaches


class Match(NamedTuple):
    vectors: Tensor
    gaps: Tensor  # (residues, 2), as foldjury.align.posterior takes them


class QueryOutput(NamedTuple):
    profile: Tensor  # logits, as are the next two
    dssp: Tensor
    burial: Tensor
    structure: Match  # against the template's coordinates alone
    embedding: Match  # against its coordinates, sequence and profile


class TemplateOutput(NamedTuple):
    profile: Tensor  # logits, from the coordinates and the sequence
    structure: Match
    embedding: Match


class Batch:
    """Chains laid end to end, so that no time is spent on padding."""

    def __init__(self, lengths: Sequence[int] | NDArray[np.int64]) -> None:
        ends = np.cumsum(np.add(lengths, SPACER)).tolist()
        self.rows = [slice(end - SPACER - length, end - SPACER) for end, length in zip(ends, lengths, strict=True)]
        self.size = -(-ends[-1] // 64) * 64  # fewer shapes for oneDNN to compile
        self.mask = self.join([np.ones((length, 1), np.float32) for length in lengths])

    def join(self, parts: Sequence[np.ndarray | Tensor]) -> Tensor:
        tensors = [part if isinstance(part, Tensor) else torch.tensor(part) for part in parts]
        kind = torch.float32 if tensors[0].is_floating_point() else torch.long
        joined = torch.zeros(self.size, *tensors[0].shape[1:], dtype=kind)
        for rows, tensor in zip(self.rows, tensors, strict=True):
            joined[rows] = tensor
        return joined


def burial_classes(burial: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.searchsorted([42, 62, 82, 96], burial).astype(np.uint8)


def evidence(codes: NDArray[np.uint8], profile: Profile) -> NDArray[np.float32]:
    """A sequence, and the profile of whatever homologues are known."""
    smoothed = smooth(profile)
    information = (smoothed * np.log(smoothed / BACKGROUND)).sum(1, keepdims=True)
    return np.hstack([one_hot(codes), 3 * contrast(smoothed), information - 1])


class _Convolution(nn.Module):
    def __init__(self, width: int, dilation: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.window = nn.Conv2d(width, width, (1, 5), padding=(0, 2 * dilation), dilation=(1, dilation))
        self.out = nn.Sequential(nn.GELU(), nn.Dropout(dropout), nn.Linear(width, width))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        # As a channels-last image, which needs no copy.
        image = (self.norm(x) * mask)[None, None].permute(0, 3, 1, 2)
        return x + self.out(self.window(image).permute(0, 2, 3, 1).flatten(0, 2))


class _Messages(nn.Module):
    """Each residue hears from its neighbours in space."""

    def __init__(self, width: int, size: int = 32) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.ends = nn.Linear(width, 2 * size)
        self.edge = nn.Linear(EDGE_FEATURES, size, bias=False)
        self.out = nn.Sequential(nn.Linear(size, width), nn.GELU(), nn.Linear(width, width))

    def forward(self, x: Tensor, neighbours: Tensor, edges: Tensor) -> Tensor:
        own, other = self.ends(self.norm(x)).chunk(2, 1)
        messages = self.edge(edges)
        messages += other.contiguous().index_select(0, neighbours.flatten()).view_as(messages)
        return x + self.out(functional.relu(messages + own[:, None]).mean(1))


class _MatchHead(nn.Module):
    def __init__(self, width: int, size: int, sign: int) -> None:
        super().__init__()
        self.sign = sign
        self.out = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, size + 2))

    def forward(self, x: Tensor) -> Match:
        out = self.out(x)
        # Opposite signs in one dimension start every pair below zero, as local alignment needs.
        vectors = 0.3 * out[:, 2:] + self.sign * 0.6 * functional.one_hot(torch.tensor(0), out.shape[1] - 2)
        return Match(vectors, functional.softplus(out[:, :2] + torch.tensor([2.0, -1.5])))


class QueryTower(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, width: int = 192) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(len(LAYERS) * WIDTH))
        self.register_buffer("spread", torch.ones(len(LAYERS) * WIDTH))
        self.language = nn.Sequential(nn.Linear(len(LAYERS) * WIDTH, width), nn.Dropout(0.15))
        self.evidence = nn.Linear(EVIDENCE, width)
        self.blocks = nn.ModuleList(_Convolution(width, dilation, 0.15) for dilation in (1, 2))
        self.labels = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 20 + len(DSSP_STATES) + BURIAL_CLASSES))
        self.structure, self.embedding = _MatchHead(width, STRUCTURE_SIZE, 1), _MatchHead(width, EMBEDDING_SIZE, 1)

    def forward(self, batch: Batch, known: Tensor, language: Tensor, has_language: Tensor) -> QueryOutput:
        x = self.evidence(known) + has_language * self.language((language - self.mean).div_(self.spread))
        for block in self.blocks:
            x = block(x, batch.mask)
        profile, dssp, burial = self.labels(x).split([20, len(DSSP_STATES), BURIAL_CLASSES], 1)
        return QueryOutput(profile, dssp, burial, self.structure(x), self.embedding(x))


class TemplateTower(nn.Module):
    def __init__(self, width: int = 112) -> None:
        super().__init__()
        self.nodes, self.evidence = nn.Linear(NODE_FEATURES, width), nn.Linear(EVIDENCE, width)
        self.messages = nn.ModuleList(_Messages(width) for _ in range(3))
        self.blocks = nn.ModuleList(_Convolution(width, dilation) for dilation in (1, 2, 1))
        self.profile = nn.Sequential(nn.Linear(width + 20, 64), nn.GELU(), nn.Linear(64, 20))
        self.structure, self.embedding = _MatchHead(width, STRUCTURE_SIZE, -1), _MatchHead(width, EMBEDDING_SIZE, -1)

    def read_structure(self, batch: Batch, chains: Sequence[Environment]) -> tuple[Tensor, Tensor, Tensor]:
        neighbours = batch.join([chain.neighbours + rows.start for chain, rows in zip(chains, batch.rows, strict=True)])
        x, edges = self.nodes(batch.join([c.nodes for c in chains])), batch.join([c.edges for c in chains])
        for messages, block in zip(self.messages[:2], self.blocks[:2], strict=True):
            x = block(messages(x, neighbours, edges), batch.mask)
        return x, neighbours, edges

    def guess_profile(self, x: Tensor, letters: Tensor) -> Tensor:
        return self.profile(torch.cat([functional.layer_norm(x, x.shape[1:]), 3 * letters], 1))

    def forward(self, batch: Batch, chains: Sequence[Environment], known: Tensor) -> TemplateOutput:
        x, neighbours, edges = self.read_structure(batch, chains)
        whole = self.messages[2](self.blocks[2](x + 2 * self.evidence(known), batch.mask), neighbours, edges)
        return TemplateOutput(self.guess_profile(x, known[:, :20]), self.structure(x), self.embedding(whole))


def paired_towers(query: QueryTower, template: TemplateTower) -> nn.Module:
    return nn.ModuleDict({"query": query, "template": template})


def load_towers(weights: Weights) -> tuple[QueryTower, TemplateTower]:
    towers = QueryTower(), TemplateTower()
    weights.load("towers", paired_towers(*towers))
    return towers
