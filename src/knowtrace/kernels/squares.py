"""The least sum of squared prediction errors that any parameters in a box can have, without forgetting.

The belief after any history rises with the prior, with learn, and with each answer's likelihood ratio. So two
runs of the update, from opposite corners, enclose every prediction in the box. For a box that is a single
point, the bound is that point's own sum.
"""

import numpy as np

from knowtrace.core.parameters import GUESS, LEARN, PRIOR, SLIP
from knowtrace.kernels.arrays import Floats, Integers
from knowtrace.kernels.compiler import kernel
from knowtrace.kernels.grouping import Sequences
from knowtrace.kernels.lanes import WIDTH, empty_vectors, local_vectors, offset, splat, vectors
from knowtrace.kernels.threads import check_stop
from knowtrace.kernels.tree import COUNT, EXAMPLE, SHARED, grow

_DEPTH, _OUTCOME, _WRONGS, _RIGHTS = range(4)
_GROUP = 4  # Vectors taken through a history together, so that their divisions overlap.
_WORK_PER_CALL = 1 << 27
_LEAST_UNKNOWN = 1e-290


def histories(sequences: Sequences, skill: int) -> Integers:
    """Each distinct run of earlier answers, depth first: its length, its last outcome, and what came next."""
    forest = grow(sequences, range(skill, skill + 1), longest_word=1)
    nodes = np.zeros((len(forest.words) + 1, 4), np.int32)
    return nodes[
        : _list_histories(sequences.outcomes, sequences.starts, forest.paths, np.zeros(forest.depth, np.int64), nodes)
    ]


@kernel
def _list_histories(outcomes: Integers, starts: Integers, paths: Integers, trail: Integers, nodes: Integers) -> int:
    found = 1
    for path in range(len(paths)):
        start = starts[paths[path, EXAMPLE]]
        for depth in range(starts[paths[path, EXAMPLE] + 1] - start):
            if depth > paths[path, SHARED]:
                nodes[found, _DEPTH], nodes[found, _OUTCOME], trail[depth] = depth, outcomes[start + depth - 1], found
                found += 1
            if outcomes[start + depth] >= 0:
                nodes[trail[depth], _WRONGS + outcomes[start + depth]] += paths[path, COUNT]
    return found


def least_squares(nodes: Integers, low: Floats, high: Floats) -> Floats:
    """The bound for each box, whose corners `low` and `high` are [box, parameter]."""
    size = _GROUP * WIDTH
    groups = -(-len(low) // size)
    corners, bounds = empty_vectors(groups, _GROUP, 2, 5), empty_vectors(groups, _GROUP)
    for side, corner in enumerate((low, high)):
        corners[:, :, side] = np.resize(corner, (groups * size, 5)).reshape(groups, _GROUP, WIDTH, 5).swapaxes(2, 3)
    stack, stride = empty_vectors(int(nodes[:, _DEPTH].max()) + 1, _GROUP, 2), _WORK_PER_CALL // (size * len(nodes)) + 1
    for start in range(0, groups, stride):
        check_stop()
        _bound(nodes, corners[start : start + stride], stack, bounds[start : start + stride])
    return bounds.ravel()[: len(low)]


@kernel
def _bound(nodes: Integers, corners: Floats, stack: Floats, bounds: Floats) -> None:
    unknowns, chances = vectors(stack), local_vectors(48)
    for group in range(len(corners)):
        sums, boxes = offset(vectors(bounds), group * _GROUP), offset(vectors(corners), group * _GROUP * 10)
        # Side 0 gives the least belief and side 1 the most: [outcome + 1, vector, side, (if unknown, if known)].
        for i in range(2 * _GROUP):
            own, other = offset(boxes, 5 * i), offset(boxes, 5 * (i ^ 1))
            unknowns[i], sums[i // 2] = 1.0 - own[PRIOR], splat(0.0)
            chances[2 * i] = chances[2 * i + 1] = splat(1.0)
            chances[16 + 2 * i], chances[17 + 2 * i] = max(1.0 - own[GUESS], 1e-15), max(own[SLIP], 1e-15)
            chances[32 + 2 * i], chances[33 + 2 * i] = max(other[GUESS], 1e-15), max(1.0 - other[SLIP], 1e-15)

        for node in range(len(nodes)):
            here, chance = (
                offset(unknowns, 2 * _GROUP * nodes[node, _DEPTH]),
                offset(chances, 16 * (nodes[node, _OUTCOME] + 1)),
            )
            if node:
                for i in range(2 * _GROUP):
                    before = here[i - 2 * _GROUP]
                    if_unknown = before * chance[2 * i]
                    after = (
                        if_unknown / (if_unknown + (1.0 - before) * chance[2 * i + 1]) * (1.0 - boxes[5 * i + LEARN])
                    )
                    here[i] = max(after, _LEAST_UNKNOWN)
            wrongs, rights = float(nodes[node, _WRONGS]), float(nodes[node, _RIGHTS])
            mean = rights / (rights + wrongs) if rights else 0.0
            for i in range(_GROUP):
                low, high = offset(boxes, 10 * i), offset(boxes, 10 * i + 5)
                fall, rise = low[GUESS] + high[SLIP] - 1.0, high[GUESS] + low[SLIP] - 1.0
                least = 1.0 - high[SLIP] + min(here[2 * i] * fall, here[2 * i + 1] * fall)
                most = 1.0 - low[SLIP] + max(here[2 * i] * rise, here[2 * i + 1] * rise)
                miss = min(max(least, mean), most) - mean
                sums[i] += (rights + wrongs) * miss * miss + wrongs * mean
