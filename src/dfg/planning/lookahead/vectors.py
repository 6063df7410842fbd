"""The lower bound: the values α(z) of policies, of which a belief takes the best."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dfg.core import Array
from dfg.protocol.lookahead import Rows, SearchBackend

# The vectors at hand grow with the root of those ever made, so that backups stay quick.
LEAST_ROOM, ROOM_GROWTH = 32, 16
KEPT_SHARE = 7 / 8  # of a full stage's policies, so that it is not full again at once


class PolicyNode(NamedTuple):
    vector: Array  # (Z,)
    action: int
    successors: Array  # the numbers of the policies that it goes on with
    chances: Array  # of each, at the belief that it was made for


class Vectors:
    """A backup looks only at the policies at hand, where the least recently chosen make way for
    new ones. Others may have been built on those, so they stay in `policies`, for acting.

    Attributes:
        policies: by number, oldest first.
        numbers: the number of each one at hand.
    """

    def __init__(self, backend: SearchBackend, first: Array, most: int) -> None:
        self._backend, self._most, self._clock = backend, most, 0
        self._n_first = self._n_made = first.shape[1]
        self.policies = {
            a: PolicyNode(row, a, np.zeros(0, int), np.zeros(0)) for a, row in enumerate(first.T)
        }
        self._table, self.numbers = first.copy(), np.arange(self._n_made)
        self._used = np.zeros(self._n_made, int)

    @property
    def count(self) -> int:
        return len(self.numbers)

    @property
    def is_full(self) -> bool:
        return len(self.policies) > self._most

    def best(self, beliefs: Rows) -> tuple[Array, Array]:
        """Each belief's value, and which of the policies at hand gives it."""
        return self._backend.best_vectors(beliefs, self._table, self.count)

    def touch(self, chosen: Array) -> None:
        self._clock += 1
        self._used[chosen] = self._clock

    def add(self, policies: Sequence[PolicyNode]) -> None:
        room = self._n_first + LEAST_ROOM + int(ROOM_GROWTH * math.sqrt(self._n_made))
        room = min(room, self._most // 2)
        policies = policies[: room // 2]
        vacant = np.full(min(len(policies), room - self.count), -1)
        self.numbers, self._used = np.append(self.numbers, vacant), np.append(self._used, vacant)
        if self.count > self._table.shape[1]:
            # Rows whose length is a power of two would all compete for the same cache lines.
            width = min(2 ** self.count.bit_length() + 8, self._most // 2)
            self._table = np.pad(self._table, ((0, 0), (0, width - self._table.shape[1])))
        places = np.argpartition(self._used, len(policies) - 1)[: len(policies)]
        self._table[:, places] = np.transpose([policy.vector for policy in policies])
        self.numbers[places] = self._n_made + np.arange(len(places))
        self._used[places] = self._clock
        self.policies |= enumerate(policies, self._n_made)
        self._n_made += len(policies)

    def forget(self, entries: Iterable[tuple[int, float]], loops: bool) -> dict[int, float]:
        """If full, drop the policies that are least likely to be followed.

        `entries` are the chances of starting with each. Returns those of the next stage, which is
        this one if it `loops`.
        """
        reach = defaultdict(float, entries)
        onward = reach if loops else defaultdict(float)
        for number, policy in reversed(self.policies.items()):
            if (chance := reach[number]) > 0:
                for successor, share in zip(policy.successors, policy.chances, strict=True):
                    onward[successor] += chance * share
        if self.is_full:
            spare = sorted(self.policies.keys() - set(self.numbers), key=lambda n: (reach[n], n))
            for number in spare[: len(self.policies) - int(KEPT_SHARE * self._most)]:
                del self.policies[number]
        return onward

    @cached_property
    def _archive(self) -> tuple[Array, Array]:
        """All the policies as one table, and their first actions."""
        policies = self.policies
        vectors, actions, _, _ = zip(*policies.values(), strict=True)
        table = np.stack(vectors, axis=1, out=np.empty((len(self._table), len(vectors))))
        # The policies now point into the table, so that their vectors are not kept twice.
        for number, vector in zip(policies, table.T, strict=True):
            policies[number] = policies[number]._replace(vector=vector)
        return table, np.array(actions)

    def best_ever(self, beliefs: Rows) -> tuple[Array, Array]:
        """Once the search is over, the value of each belief's best policy, and its first action."""
        table, actions = self._archive
        values, best = self._backend.best_vectors(beliefs, table, len(actions))
        return values, actions[best]
