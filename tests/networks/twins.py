"""Comparing a fast layer with an obvious one."""

import torch


def assert_same_with_gradients(actual, expected, leaves, tolerance=1e-4):
    torch.testing.assert_close(actual, expected, atol=tolerance / 10, rtol=tolerance)
    direction = torch.randn_like(actual)
    ours, theirs = (
        torch.autograd.grad(output, leaves, direction, retain_graph=True, materialize_grads=True)
        for output in (actual, expected)
    )
    for our, their in zip(ours, theirs, strict=True):
        torch.testing.assert_close(our.to_dense(), their.to_dense(), atol=tolerance, rtol=tolerance)


def one_by_one(layer, inputs, lengths):
    """A stock recurrent layer's states for each sequence."""
    empty = inputs.new_zeros(0, layer.hidden_size * (1 + layer.bidirectional))
    return [layer(part)[0] if len(part) else empty for part in inputs.split(lengths)]
