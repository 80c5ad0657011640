"""The parts of networks, and their training loop."""

from typing import TYPE_CHECKING

from ehrkit.core.base.exports import lazy_exports

if TYPE_CHECKING:
    from ehrkit.core.networks import devices as devices
    from ehrkit.core.networks import training as training
    from ehrkit.core.networks.batches import predict as predict
    from ehrkit.core.networks.devices import current_device as current_device
    from ehrkit.core.networks.network import as_tensors as as_tensors
    from ehrkit.core.networks.products import Linear as Linear
    from ehrkit.core.networks.products import linear as linear
    from ehrkit.core.networks.training import Schedule as Schedule
else:
    __getattr__, __dir__, __all__ = lazy_exports(__name__)
