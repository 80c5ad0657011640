"""Reading the linear models and trees of a run of format 1, which were saved already weighed."""

import json
from pathlib import Path

import lightgbm
import numpy as np

from ehrkit.learners import Boosting, Lasso, OnColumns
from ehrkit.plugins.models.fusion.members import RecordStack, ridges
from ehrkit.plugins.models.fusion.stack import TabularStack


def load_stack(stack: TabularStack, folder: Path) -> float:
    """Fill in the stack, and return the network's share."""
    table = stack.features.load(folder).columns
    every, ones = np.arange(len(table)), np.ones(len(table), np.float32)
    with np.load(folder / "linear.npz", allow_pickle=False) as arrays:
        lasso, ridge, biases = arrays["lasso"], arrays["ridge"], arrays["bias"]
    saved = json.loads((folder / "committee.json").read_bytes())
    trees = {column: rest for column, *rest in saved["trees"]}

    stack.constants, stack.learners = [None] * len(biases), {}
    for column, bias in enumerate(biases):
        members = ridges(table) | {"lasso": OnColumns(Lasso(), every, ones)}
        for name, member in members.items():
            linear = lasso if name == "lasso" else ridge
            vars(member.learner).update(weights=linear[member.columns, column], bias=0.0)
        weights = [1.0] * len(members)
        if column in trees:
            text, columns, weight = trees[column]
            boosting = Boosting()
            boosting.booster = lightgbm.Booster(model_str=text)
            members["trees"] = OnColumns(boosting, np.array(columns), ones)
            weights.append(weight)
        stack.learners[column] = learner = RecordStack(members, table)
        learner.weights, learner.bias = np.array(weights), bias
    return json.loads((folder / "trust.json").read_bytes())
