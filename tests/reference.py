"""Slow, obvious versions of the mathematics, which share no code with the package."""

import itertools
import math
from decimal import Decimal, localcontext

import numpy as np
import polars as pl
from hmmlearn.hmm import CategoricalHMM
from scipy.special import expit, logit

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


def richer_rows(model, rows, level):
    """Each row's five parameters at one ability level, worked out from the model file's numbers, without any cap."""
    effects, z = model.effects, model.effects.levels[level]
    for row in rows:
        logits = dict(zip(NAMES, logit(model.parameters()[row["skill"]]), strict=True))
        for name, loading in zip(NAMES, effects.skill_loadings.get(row["skill"], effects.loadings), strict=True):
            logits[name] += loading * z
        for term in effects.terms:
            index = list(zip(term.skills, term.classes, strict=True)).index((row["skill"], row[term.by]))
            for name, offsets in term.offsets.items():
                logits[name] += offsets[index]
        yield expit(list(logits.values()))


def richer_likelihood(model, rows):
    """One student's, without drift: the sum over ability levels and over every path of every skill."""
    total = 0
    for level, weight in enumerate(model.effects.population):
        for skill in {row["skill"] for row in rows}:
            own = [row for row in rows if row["skill"] == skill]
            ps, chance = list(richer_rows(model, own, level)), 0
            for path in itertools.product([0, 1], repeat=len(own)):
                part = ps[0][0] if path[0] else 1 - ps[0][0]
                for (_, learn, forget, _, _), a, b in zip(ps, path, path[1:], strict=False):
                    part *= [[1 - learn, learn], [forget, 1 - forget]][a][b]
                for (*_, guess, slip), state, row in zip(ps, path, own, strict=True):
                    part *= [{1: guess, 0: 1 - guess, -1: 1}, {1: 1 - slip, 0: slip, -1: 1}][state][row["correct"]]
                chance += part
            weight *= chance
        total += weight
    return total


def draw_richer(students, seed, items=12, skills=3, answers=10):
    """A simulated log with abilities, item difficulties, and a group that learns faster; and the difficulties."""
    random = np.random.default_rng(seed)
    ability, fast = random.normal(size=students), np.arange(students) % 2
    difficulty, parts = random.normal(0, 0.6, (skills, items)), []
    known = random.random((skills, students)) < expit(-0.8 + 0.7 * ability)
    for position, skill in itertools.product(range(answers), range(skills)):
        item = random.integers(items, size=students)
        right = random.random(students) < expit(
            np.where(known[skill], 2.2, -1.2) + 0.5 * ability - difficulty[skill, item]
        )
        known[skill] |= random.random(students) < np.where(fast, 0.25, 0.08)
        columns = {"student": np.arange(students), "item": item, "correct": right.astype(int), "ability": ability}
        labels = {"skill": pl.lit(f"k{skill}"), "group": np.where(fast, "fast", "slow"), "kind": (item + position) % 3}
        parts.append(pl.DataFrame(columns).with_columns(**labels))
    return pl.concat(parts).with_columns(pl.col("student", "item", "kind").cast(str)), difficulty
