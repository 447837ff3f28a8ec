"""Slow, obvious versions of the mathematics, which share no code with the package."""

import itertools
import math
from decimal import Decimal, localcontext

import numpy as np
import polars as pl
from hmmlearn.hmm import CategoricalHMM

NAMES = ["prior", "learn", "forget", "guess", "slip"]


def path_weights(p, answers):
    """Each path of hidden states, with its joint probability with the answers."""
    prior, learn, forget, guess, slip = p
    move = [[1 - learn, learn], [forget, 1 - forget]]
    emit = [{1: guess, 0: 1 - guess, -1: 1}, {1: 1 - slip, 0: slip, -1: 1}]
    for path in itertools.product([0, 1], repeat=len(answers)):
        weight = prior if path[0] else 1 - prior
        weight *= math.prod(move[a][b] for a, b in itertools.pairwise(path))
        yield (
            path,
            weight * math.prod(emit[state][answer] for state, answer in zip(path, answers, strict=True)),
        )


def likelihood(p, answers):
    return sum(weight for _, weight in path_weights(p, answers))


def known_at(p, answers, position):
    """P(known at `position` | all of `answers`)."""
    return sum(weight for path, weight in path_weights(p, answers) if path[position]) / likelihood(p, answers)


def exact_trace(p, answers):
    """The log-likelihood and the belief after each answer, in decimals, whose exponent cannot run out."""
    with localcontext(prec=50, Emin=-(10**12), Emax=10**12):
        prior, learn, forget, guess, slip = (Decimal(value) for value in p)
        unknown, known, beliefs = 1 - prior, prior, []
        for answer in answers:
            if answer >= 0:
                unknown, known = (
                    unknown * (guess if answer else 1 - guess),
                    known * (1 - slip if answer else slip),
                )
            unknown, known = unknown * (1 - learn) + known * forget, known * (1 - forget) + unknown * learn
            beliefs.append(float(known / (known + unknown)))
        return (known + unknown).ln(), beliefs


def hmm(p, **options):
    prior, learn, forget, guess, slip = p
    model = CategoricalHMM(2, n_features=2, init_params="", implementation="log", **options)
    model.startprob_ = np.array([1 - prior, prior])
    model.transmat_ = np.array([[1 - learn, learn], [forget, 1 - forget]])
    model.emissionprob_ = np.array([[1 - guess, guess], [slip, 1 - slip]])
    return model


def hmm_data(sequences):
    return np.concatenate(sequences).reshape(-1, 1), [len(sequence) for sequence in sequences]


def draw(p, students, answers, seed, stop_after=None):
    """Simulated sequences, which end early after `stop_after` right answers in a row."""
    prior, learn, forget, guess, slip = p
    random = np.random.default_rng(seed)
    known, streak = random.random(students) < prior, np.zeros(students)
    table, lengths = np.empty((students, answers), int), np.full(students, answers)
    for step in range(answers):
        table[:, step] = random.random(students) < np.where(known, 1 - slip, guess)
        streak = (streak + 1) * table[:, step]
        if stop_after:
            lengths = np.minimum(lengths, np.where(streak >= stop_after, step + 1, answers))
        known = random.random(students) < np.where(known, 1 - forget, learn)
    return [row[:length].tolist() for row, length in zip(table, lengths, strict=True)]


def table(sequences=None, **by_skill):
    """A log from lists of sequences. Student i has the i-th sequence of each skill."""
    parts = [
        pl.DataFrame({
            "student": np.repeat(np.arange(len(lists)), [len(answers) for answers in lists]),
            "skill": skill,
            "correct": np.concatenate(lists),
        })
        for skill, lists in (by_skill or {"k": sequences}).items()
    ]  # fmt: skip
    return pl.concat(parts)


def values(model, row=0):
    return np.array(model.params().select(NAMES).row(row))


def wrong_run(p, length=3000):
    """The belief before and after each of many wrong answers (van de Sande eqs. 9 and 10, with forgetting)."""
    belief, learn, forget, guess, slip = p
    for _ in range(length):
        yield belief
        posterior = belief * slip / (belief * slip + (1 - belief) * (1 - guess))
        belief = posterior * (1 - forget) + (1 - posterior) * learn


def assert_safe(model):
    for p in model.params().select(NAMES).rows():
        _, learn, forget, guess, slip = p
        assert all(0 <= value < 1 for value in p), p
        assert guess + slip < 1, p
        assert 0 < learn < (1 - forget if forget else 1 - slip / (1 - guess)), p
        assert max(wrong_run(p)) < model.threshold, p


def log_loss(predictions):
    p, right = predictions["p_correct"].to_numpy(), predictions["correct"].to_numpy()
    return -np.mean(np.log(np.where(right == 1, p, 1 - p)))
