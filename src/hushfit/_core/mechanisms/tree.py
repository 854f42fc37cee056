"""Running sums of a stream of batches, by tree aggregation.

Guarded by tests/online/test_tree.py and test_privacy.py.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NoReturn

import msgspec
import numpy as np

from hushfit._core.mechanisms.additive import (
    AdditiveNoise,
    GaussianNoise,
    LaplaceNoise,
    Noisy,
    Setting,
)
from hushfit._core.queries.base import Query
from hushfit._core.randomness.source import SecretSource
from hushfit._data.storage.partitions import Partitions
from hushfit._receipt.lines import Release
from hushfit._receipt.multi_answer import CONTINUED, PAID_ALREADY, TREE
from hushfit._utils.arrays import Floats, Integers
from hushfit.accounting import Repeated


class _Siblings:
    """The exact sums to the left of a leaf, lowest first, and then that of its highest node."""

    __slots__ = ("highest", "left")
    highest: Integers

    def __init__(self, left: list[Integers]) -> None:
        self.left = left

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise TypeError("exact sums cannot be pickled")


@dataclasses.dataclass(frozen=True)
class TreeNodes:
    """Noise on each dyadic run of batches that ends at `leaf`, counted from one.

    Assumptions: a row is in one batch, each leaf is released once, and the queries of all leaves
    have one sensitivity, since a node's noise is sized by its last leaf alone.
    Claim: the whole stream costs `height` uses of `noise`, which the first leaf pays. Given the
    earlier answers every other row adds the same to both streams, so only the nodes above the
    changed row move, one at each level, by one sensitivity (Dwork, Naor, Pitassi, Rothblum 2010;
    for adaptive queries, Kairouz et al. 2021).
    """

    noise: AdditiveNoise
    height: int
    leaf: int
    siblings: _Siblings

    def charge(self, query: Query, setting: Setting, purpose: str) -> Release:
        if not 0 < self.leaf < 2**self.height:
            raise AssertionError("this leaf is beyond the levels that were paid for")
        line, opens = self.noise.charge(query, setting, purpose), self.leaf == 1
        return msgspec.structs.replace(
            line,
            mechanism=TREE if opens else TREE + CONTINUED,
            event=Repeated(line.event, self.height) if opens else PAID_ALREADY,
            note="each row is in one batch, which no other row decides" if opens else "",
        )

    def exact(self, query: Query, parts: Partitions[Any], secret: SecretSource) -> Integers:
        leaf = np.ravel(self.noise.exact(query, parts, secret))
        nodes: Integers = np.cumsum([leaf, *self.siblings.left], axis=0, dtype=np.int64)
        self.siblings.highest = nodes[-1]
        return nodes

    def randomise(
        self, query: Query, exact: Integers, setting: Setting, secret: SecretSource
    ) -> Noisy:
        return self.noise.randomise(query, exact, setting, secret)

    def distance_ratio(
        self, query: Query, first: Integers, second: Integers, setting: Setting
    ) -> float:
        order = self.noise._norm
        moved = np.linalg.norm((first - second).astype(np.float64), order, axis=1).max()
        return float(moved / query.sensitivity(setting.neighbors, order))

    def drawn_noise(
        self, query: Query, exact: Integers, answer: Noisy, setting: Setting
    ) -> tuple[str, int, Floats]:
        distribution = "gaussian" if isinstance(self.noise, GaussianNoise) else "laplace"
        return (
            distribution,
            self.noise.scale(query, setting),
            np.rint(answer.value / query.unit) - exact,
        )


class Node(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`exact` is secret. `estimate` and its `variance` come from released values."""

    exact: list[int]
    estimate: list[float]
    variance: float

    def __repr__(self) -> str:
        return "Node()"


class Tree(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """It holds one node for each binary one of `leaves`, the highest first.

    `strength` is the mu, or if `pure` the epsilon, of one level. `unit` is that of the sums.
    """

    strength: float
    pure: bool
    height: int
    leaves: int = 0
    unit: float = 0.0
    nodes: tuple[Node, ...] = ()

    @classmethod
    def create(
        cls, noise_for: Callable[[float], AdditiveNoise], share: float, horizon: int
    ) -> "Tree":
        """For `horizon` batches, on this share of a stage, whose filter gives `noise_for`."""
        height = horizon.bit_length()
        noise = noise_for(share / height)
        if isinstance(noise, GaussianNoise):
            return cls(noise.mu, False, height)
        assert isinstance(noise, LaplaceNoise)
        return cls(noise.epsilon, True, height)

    @property
    def total(self) -> Noisy:
        """The sum over all batches so far."""
        value = np.sum([node.estimate for node in self.nodes], axis=0)
        return Noisy(value, math.sqrt(sum(node.variance for node in self.nodes)))

    def append(
        self, release: Callable[[Query, TreeNodes, str], Noisy], query: Query, purpose: str
    ) -> "Tree":
        """With the curator's table as one more leaf. Nothing of it may be shown, unless this tree
        is then given up: appending to one tree twice would draw a node's noise again.
        """
        if self.leaves and query.unit != self.unit:
            raise AssertionError("the sums of one tree must be on one grid")
        leaf = self.leaves + 1
        kept = leaf.bit_count() - 1
        merged = self.nodes[kept:][::-1]
        siblings = _Siblings([np.array(node.exact, np.int64) for node in merged])
        noise = LaplaceNoise(self.strength) if self.pure else GaussianNoise(self.strength)
        found = release(query, TreeNodes(noise, self.height, leaf, siblings), purpose)
        # A node and the sum of its children measure the same thing (Honaker 2015).
        estimate, variance = found.value[0], (own := found.deviation**2)
        for node, measured in zip(merged, found.value[1:], strict=True):
            trust = (variance + node.variance) / (variance + node.variance + own)
            estimate = trust * measured + (1 - trust) * (estimate + node.estimate)
            variance = trust * own
        top = Node(siblings.highest.tolist(), estimate.tolist(), variance)
        nodes = (*self.nodes[:kept], top)
        return msgspec.structs.replace(self, leaves=leaf, unit=query.unit, nodes=nodes)
