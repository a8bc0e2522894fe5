"""A trained sequence model: its file, and its scores for the candidates of a sentence."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mixing._native import NameTable
from mixing.weights import Vector
from pipeline.rows import Matrix, Texts, first_of, side_by_side
from pipeline.translation.neural import FEATURES
from pipeline.translation.neural.examples import Pieces
from pipeline.translation.neural.network import BACKWARD, END, FORWARD, Encoded, Network, Shape
from shards import flatfile

_MOST_NODES = 720  # of both tries together, which bounds the cost of a sentence
_SIDES = ("source pieces", "target pieces")


def save_model(path: Path, shape: Shape, pieces: Pieces, weights: Mapping[str, Tensor]) -> None:
    tables = {side: np.frombuffer(model, np.uint8) for side, model in zip(_SIDES, pieces.models, strict=True)}
    tables |= {name: tensor.numpy() for name, tensor in weights.items()}
    flatfile.save(path, {"kind": "sequence model", "shape": shape._asdict()}, tables)


class _Trie:
    """Candidates in one direction. Those that begin alike share their nodes, so the network reads each piece once."""

    def __init__(self, start: int) -> None:
        self.pieces, self._parents = [start], [0]  # of each node
        self._children = dict[tuple[int, int], int]()
        self._paths = list[list[tuple[int, int]]]()  # for each candidate, its nodes with the piece after each

    def add(self, pieces: Sequence[int]) -> None:
        node, path = 0, []
        for piece in pieces:
            path.append((node, piece))
            if (child := self._children.setdefault((node, piece), len(self.pieces))) == len(self.pieces):
                self.pieces.append(piece)
                self._parents.append(node)
            node = child
        self._paths.append([*path, (node, END)])

    def log_probabilities(self, network: Network, source: Encoded) -> Vector:
        """Of each candidate."""
        precedes, device = np.eye(len(self.pieces), dtype=bool), source.states.device
        for node, parent in enumerate(self._parents):
            precedes[node] |= precedes[parent]
        mask, pieces = torch.from_numpy(precedes).to(device), torch.tensor([self.pieces], device=device)
        states = network.decode(source, pieces, mask.sum(1) - 1, pieces[0, :1] == BACKWARD, mask)[0]
        nodes, following = torch.from_numpy(np.concatenate(self._paths)).to(device).T
        each = network.next_pieces(states)[nodes, following].double().cpu().numpy()
        sums: Vector = np.add.reduceat(each, np.cumsum([0, *map(len, self._paths[:-1])]))
        return sums


class Rescorer:
    """Adds the neural features to the decoder's lists. Several threads may share it."""

    def __init__(self, path: Path, device: torch.device) -> None:
        torch.set_num_threads(1)  # a list is too small to share out, and sums must not depend on the cores
        flatfile.verify(path)
        about, tables = flatfile.load(path)
        self._pieces, self._device = Pieces(*(tables.pop(side).tobytes() for side in _SIDES)), device
        self._network = Network(Shape(**about["shape"])).to(device).eval()
        self._network.load_state_dict({name: torch.tensor(table) for name, table in tables.items()})

    @torch.inference_mode()
    def _scores(self, source: bytes, candidates: Sequence[bytes]) -> list[Vector]:
        """In both directions, for as many of the first candidates as the tries have room for."""
        forward, backward = _Trie(FORWARD), _Trie(BACKWARD)
        for candidate in candidates:
            forward.add(pieces := self._pieces.target.encode(candidate))
            backward.add(pieces[::-1])
            if len(forward.pieces) + len(backward.pieces) > _MOST_NODES:
                break
        encoded = self._network.encode(torch.tensor([[*self._pieces.source.encode(source), END]], device=self._device))
        return [trie.log_probabilities(self._network, encoded) for trie in (forward, backward)]

    def reranked(
        self, source: bytes, texts: Texts, features: Matrix, names: NameTable, weights: Vector
    ) -> tuple[Texts, Matrix]:
        """The first candidates of a list with the neural features, in the order of their new model scores."""
        if not features.rows:
            return texts, features
        scores = self._scores(source, texts.all())
        texts, features = first_of(texts, features, len(scores[0]))
        ids = names.add("\0".join([*FEATURES, ""]).encode())
        features = side_by_side([features, Matrix.of_columns(ids, [*scores, np.diff(texts.starts)])])
        ranking = (-features.scores(weights)).argsort(kind="stable")
        return texts.take(ranking), features.take(ranking)
