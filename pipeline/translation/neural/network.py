"""The built-in sequence model: a small Transformer that writes the target forwards, and backwards too."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

PADDING, END, FORWARD, BACKWARD = range(4)  # the ids of the pieces that are no text; the last two begin a target

_HEAD_WIDTH, _ROWS = 32, 256


class Shape(NamedTuple):
    """The size of a network."""

    source_pieces: int
    target_pieces: int
    width: int
    layers: int  # of the encoder, and of the decoder
    dropout: float


class Encoded(NamedTuple):
    """A batch of sources, as the decoder attends to them."""

    states: Tensor
    mask: Tensor  # is added to the attention scores: -inf for padding


def _waves(positions: Tensor, width: int) -> Tensor:
    """Sines and cosines of the positions, with periods from 6 to about 2,000."""
    angles = positions[..., None] * 300 ** -torch.linspace(0, 1, width // 2, device=positions.device)
    return torch.cat([angles.sin(), angles.cos()], -1)


class _Dropout(nn.Dropout):
    """Takes one random byte for each element, at an eighth of the cost of PyTorch's own on a processor."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training:
            return input
        drawn = torch.empty(input.numel() // 8, dtype=torch.int64, device=input.device).random_(-(2**63), None)
        dropped = round(256 * self.p)
        return input * (drawn.view(torch.uint8).view(input.shape) >= dropped).float().mul_(256 / (256 - dropped))


class _Attention(nn.Module):
    """Attention with several heads, after a normalisation."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value, self.out = (nn.Linear(width, width, bias=False) for _ in range(4))

    def forward(self, states: Tensor, mask: Tensor, others: Tensor | None = None) -> Tensor:
        states = self.norm(states)
        others = states if others is None else others
        parts = (self.query(states), self.key(others), self.value(others))
        query, key, value = (part.unflatten(-1, (-1, _HEAD_WIDTH)).transpose(1, 2) for part in parts)
        if self.training:
            attended = (query @ key.mT).mul_(_HEAD_WIDTH**-0.5).add_(mask).softmax(-1) @ value
        else:  # the same up to rounding, and faster on a trie's long row
            attended = functional.scaled_dot_product_attention(query, key, value, mask)
        result: Tensor = self.out(attended.transpose(1, 2).flatten(2))
        return result


class _Layer(nn.Module):
    """A layer of the encoder or, if it sees the source, of the decoder."""

    def __init__(self, shape: Shape, sees_source: bool) -> None:
        super().__init__()
        width = shape.width
        self.own, self.source = _Attention(width), _Attention(width) if sees_source else None
        wider, narrower = nn.Linear(width, 4 * width, bias=False), nn.Linear(4 * width, width, bias=False)
        self.feed = nn.Sequential(nn.LayerNorm(width), wider, nn.ReLU(), narrower)
        self.dropout = _Dropout(shape.dropout)

    def forward(self, states: Tensor, mask: Tensor, source: Encoded | None = None) -> Tensor:
        states = states + self.dropout(self.own(states, mask))
        if self.source and source:
            states = states + self.dropout(self.source(states, source.mask, source.states))
        return states + self.dropout(self.feed(states))  # type: ignore[no-any-return]


class Network(nn.Module):
    """Half of each embedding carries a piece's distance from the sentence's start, and half that from its end.

    A source piece has both. A target piece has the one that is known in its direction.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.width = shape.width
        self.source_pieces = nn.Embedding(shape.source_pieces, shape.width)
        self.target_pieces = nn.Embedding(shape.target_pieces, shape.width)  # serves as the output layer too
        for table in (self.source_pieces, self.target_pieces):
            nn.init.normal_(table.weight, std=0.5 / math.sqrt(shape.width))
        self.encoder = nn.ModuleList(_Layer(shape, sees_source=False) for _ in range(shape.layers))
        self.decoder = nn.ModuleList(_Layer(shape, sees_source=True) for _ in range(shape.layers))
        self.source_norm, self.target_norm = nn.LayerNorm(shape.width), nn.LayerNorm(shape.width)
        self.dropout = _Dropout(shape.dropout)

    def encode(self, pieces: Tensor) -> Encoded:
        mask = pieces != PADDING
        distances = mask.cumsum(1), mask.flip(1).cumsum(1).flip(1) - 1  # the source ends in END
        positions = torch.cat([_waves(each, self.width // 2) for each in distances], -1)
        states = self.dropout(self.source_pieces(pieces) * math.sqrt(self.width) + positions)
        hidden = torch.where(mask[:, None, None], 0.0, -math.inf)
        for layer in self.encoder:
            states = layer(states, hidden)
        return Encoded(self.source_norm(states), hidden)

    def decode(self, source: Encoded, pieces: Tensor, depths: Tensor, backward: Tensor, mask: Tensor) -> Tensor:
        """The state after each of `pieces`. A row may hold many targets, as `mask[i, j]` says whether j precedes i."""
        waves, backward = _waves(depths + 1, self.width // 2), backward[..., None]
        positions = torch.cat([waves * ~backward, waves * backward], -1)
        states: Tensor = self.dropout(self.target_pieces(pieces) * math.sqrt(self.width) + positions)
        hidden = torch.where(mask, 0.0, -math.inf)
        for layer in self.decoder:
            states = layer(states, hidden, source)
        return self.target_norm(states)  # type: ignore[no-any-return]

    def next_pieces(self, states: Tensor) -> Tensor:
        """The log probability of every piece after each state."""
        return (states @ self.target_pieces.weight.T).log_softmax(-1)

    def _log_probabilities(self, states: Tensor, pieces: Tensor) -> Tensor:
        """Of each piece after its state. A processor is faster on few rows at a time, which stay in its cache."""
        rows, table = len(states) if states.is_cuda else _ROWS, self.target_pieces.weight
        parts = zip(torch.split(states, rows), torch.split(pieces, rows), strict=True)
        return -torch.cat([functional.cross_entropy(part @ table.T, own, reduction="none") for part, own in parts])

    def loss(self, sources: Tensor, targets: Tensor) -> Tensor:
        """The mean cross-entropy of a piece. A row of `targets` is one in both directions, padded to equal halves."""
        half, device = targets.shape[1] // 2, targets.device
        places = torch.arange(2 * half, device=device)
        depths, backward = places % half, places >= half
        starts = torch.where(backward, BACKWARD, FORWARD)
        pieces = torch.where(depths == 0, starts, targets.roll(1, 1))
        mask = (places[:, None] >= places) & (backward[:, None] == backward)
        states = self.decode(self.encode(sources), pieces, depths, backward, mask)
        return -self._log_probabilities(states[targets != PADDING], targets[targets != PADDING]).mean()
