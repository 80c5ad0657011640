"""Causal self-attention over packed sequences and their branches."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ehrkit.features import Tokens

HEADS = 4
_SLOPES = (0.0, 0.5, 1.0, 2.0)
"""A head's attention falls with this power of the time between two tokens, as in ALiBi."""
_SMALLEST_GROUP = 24


class Layout:
    """Who may attend to whom. Sequences of like size are padded together, and only for this."""

    def __init__(self, tokens: Tokens, device: torch.device) -> None:
        sizes = np.bincount(tokens.sequences)
        order, starts = np.argsort(tokens.sequences, kind="stable"), sizes.cumsum() - sizes
        kinds = np.ceil(np.log2(np.maximum(sizes / _SMALLEST_GROUP, 1)))
        slopes = torch.tensor(_SLOPES, device=device)[:, None, None]
        self.groups: list[tuple[Tensor, Tensor]] = []
        places, filled = np.empty_like(order), 0
        for kind in np.unique(kinds):
            members = kinds == kind
            slots, own = np.arange(sizes[members].max()), sizes[members, None]
            rows, real = order[starts[members, None] + np.minimum(slots, own - 1)], slots < own
            places[rows[real]] = filled + np.flatnonzero(real)
            filled += rows.size
            # A sequence's steps fill its first slots, so a row sees as many as lead to it.
            seen = (slots < tokens.depths[rows][:, :, None]) | (slots == slots[:, None])
            times = torch.as_tensor(tokens.times[rows], device=device)
            apart = (times[:, None, :, None] - times[:, None, None, :]).abs_().log1p_()
            hidden = torch.as_tensor(np.where(seen, 0, -np.inf).astype("f4"), device=device)
            bias = hidden[:, None] - slopes * apart
            self.groups.append((torch.as_tensor(rows.ravel(), device=device), bias))
        self.places = torch.as_tensor(places, device=device)

    def attend(self, projected: Tensor) -> Tensor:
        """From each row's query, key and value, side by side, to what it gathers."""
        parts = []
        for rows, bias in self.groups:
            padded = projected.index_select(0, rows).view(len(bias), bias.shape[-1], 3, HEADS, -1)
            query, key, value = padded.permute(2, 0, 3, 1, 4)
            gathered = F.scaled_dot_product_attention(query, key, value, bias.to(query.dtype))
            parts.append(gathered.transpose(1, 2).reshape(len(rows), -1))
        return torch.cat(parts).index_select(0, self.places)


class Block(nn.Module):
    """A transformer layer, with the normalisation before each half."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, 3 * size))
        self.merge = nn.Linear(size, size)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(size), nn.Linear(size, 2 * size), nn.ReLU(), nn.Linear(2 * size, size)
        )

    def forward(self, states: Tensor, layout: Layout) -> Tensor:
        states = states + self.merge(layout.attend(self.project(states)))
        return states + self.feed_forward(states)
