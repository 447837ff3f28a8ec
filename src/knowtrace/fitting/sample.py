"""The even sample of all skills that pooled parameters come from.

A weak pull needs no more, and the whole log would double the work. Sequences are taken in the trees' sorted order,
which spreads them evenly over skills and patterns, and does not depend on the order of the rows.
"""

import numpy as np

from knowtrace.kernels.arrays import Integers
from knowtrace.kernels.grouping import Sequences
from knowtrace.kernels.tree import COUNT, EXAMPLE
from knowtrace.logs.log import Log

_SAMPLE_ANSWERS = 1 << 14
_FEWEST_SEQUENCES = 256
_LONGEST_SEQUENCE = 1000


def even_ranks(sequences: int, answers: int) -> Integers:
    size = min(sequences, max(_FEWEST_SEQUENCES, sequences * _SAMPLE_ANSWERS // answers))
    return (2 * np.arange(size) + 1) * sequences // (2 * size)


def sample_at(log: Log, ranks: Integers) -> Sequences:
    """The sequences at these places in the sorted order, as one skill."""
    sequences = log.sequences
    by_skill = sorted(zip(sequences.batches, log.forests, strict=True), key=lambda pair: pair[0].start)
    counts, examples = (np.concatenate([forest.paths[:, i] for _, forest in by_skill]) for i in (COUNT, EXAMPLE))
    picked = examples[np.searchsorted(counts.cumsum(), ranks, side="right")]
    lengths = np.minimum(sequences.starts[picked + 1] - sequences.starts[picked], _LONGEST_SEQUENCE)
    starts = np.concatenate([[0], lengths.cumsum()])
    positions = np.arange(starts[-1]) + np.repeat(sequences.starts[picked] - starts[:-1], lengths)
    return Sequences(sequences.outcomes[positions], sequences.rows[positions], starts, np.array([0, len(ranks)]))
