"""Small matrices whose outcome follows a rule, but for one example in ten."""

import numpy as np
from scipy import sparse

from ehrkit.learners import Problem


def random_problem(rule, size=400, columns=20, seed=0):
    random = np.random.default_rng(seed)
    values = (random.random((size, columns)) < 0.4) * random.uniform(1, 1.2, (size, columns))
    outcome = rule(values > 0) ^ (random.random(size) < 0.1)
    matrix = sparse.csr_array(values, dtype=np.float32)
    return Problem(matrix, outcome, np.arange(size), np.ones(size), seed)


def either(has):
    return has[:, 0] | has[:, 1]


def exactly_one(has):
    return has[:, 0] ^ has[:, 1]


def through_a_file(learner, folder):
    learner.save(folder / "learner")
    return type(learner)().load(folder / "learner")
