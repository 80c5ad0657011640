"""LightGBM's text format, which is the only way to change the trees of a fitted booster."""

from typing import Any

import numpy as np

from ehrkit.core.learning.pruning import LEAF, Trees

_DEFAULT_LEFT, _ZERO_IS_MISSING = 2, 4
"""Bits of a node's `decision_type`."""


def redacted_text(text: str, kept: np.ndarray, matrix: Any, patients: np.ndarray) -> str:
    """The pruned trees alone: the text also lists each column's least and greatest value."""
    trees, values, gains, decisions = read_trees(text)
    trees, former = trees.redacted(kept, matrix, patients)
    header = {
        "version": ["v4"],
        "num_class": [1],
        "num_tree_per_iteration": [1],
        "label_index": [0],
        "max_feature_idx": [len(kept) - 1],
        "feature_names": [f"Column_{number}" for number in range(len(kept))],
        "feature_infos": ["none"] * len(kept),
    }
    blocks = [f"tree\n{_lines(header)}"]
    for number, nodes in enumerate(np.split(np.arange(len(former)), trees.roots[1:])):
        is_leaf = trees.feature[nodes] == LEAF
        splits, leaves = nodes[~is_leaf], nodes[is_leaf]
        names = np.where(is_leaf, -is_leaf.cumsum(), (~is_leaf).cumsum() - 1)
        left, right = names[trees.children[splits] - nodes[0]].T
        fields = {
            "Tree": [number],
            "num_leaves": [len(leaves)],
            "num_cat": [0],
            "split_feature": trees.feature[splits],
            "split_gain": gains[former[splits]],
            "threshold": trees.threshold[splits],
            "decision_type": decisions[former[splits]],
            "left_child": left,
            "right_child": right,
            "leaf_value": values[former[leaves]],
            "shrinkage": [1],
        }
        blocks.append(_lines(fields))
    return "\n\n".join([*blocks, "end of trees\n\npandas_categorical:null\n"])


def _lines(fields: dict[str, Any]) -> str:
    return "\n".join(f"{name}={' '.join(map(str, values))}" for name, values in fields.items())


def read_trees(text: str) -> tuple[Trees, np.ndarray, np.ndarray, np.ndarray]:
    """The trees, and each node's value, gain and decision type. Leaves come after the splits."""
    roots, tables = [0], []
    names = "left_child", "right_child", "split_feature", "threshold", "split_gain", "decision_type"
    for block in text.partition("end of trees")[0].split("\nTree=")[1:]:
        pairs = (line.partition("=") for line in block.splitlines())
        fields = {name: np.array(numbers.split(), float) for name, _, numbers in pairs}
        splits = np.column_stack([fields[name] for name in (*names, "internal_value")])
        # Leaf n is written as -1 - n.
        sides = splits[:, :2]
        splits[:, :2] = roots[-1] + np.where(sides < 0, len(splits) - 1 - sides, sides)
        leaves = np.full((len(splits) + 1, splits.shape[1]), float(LEAF))
        leaves[:, -1] = fields["leaf_value"]
        tables += [splits, leaves]
        roots.append(roots[-1] + len(splits) + len(leaves))
    left, right, feature, threshold, gains, decisions, values = np.vstack(tables).T
    decisions = decisions.astype(int)
    zero_side = np.where(decisions & _ZERO_IS_MISSING, decisions & _DEFAULT_LEFT == 0, -1)
    children = np.column_stack([left, right]).astype(int)
    trees = Trees(np.array(roots[:-1]), children, feature.astype(int), threshold, zero_side)
    return trees, values, gains, decisions
