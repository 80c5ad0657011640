"""Layers for networks, and the training loop for those that are no `ehrkit.NetworkModel`."""

from typing import TYPE_CHECKING

from ehrkit.core.base.exports import lazy_exports

if TYPE_CHECKING:
    from ehrkit.core.networks.batches import predict as predict
    from ehrkit.core.networks.devices import current_device as current_device
    from ehrkit.core.networks.devices import initialising as initialising
    from ehrkit.core.networks.encoders import AttentionEncoder as AttentionEncoder
    from ehrkit.core.networks.encoders import ConvolutionEncoder as ConvolutionEncoder
    from ehrkit.core.networks.memory import affordable as affordable
    from ehrkit.core.networks.network import as_tensors as as_tensors
    from ehrkit.core.networks.products import FastLinear as FastLinear
    from ehrkit.core.networks.schedule import History as History
    from ehrkit.core.networks.schedule import Schedule as Schedule
    from ehrkit.core.networks.training import Labelled as Labelled
    from ehrkit.core.networks.training import fit_network as fit_network
else:
    __getattr__, __dir__, __all__ = lazy_exports(__name__)
