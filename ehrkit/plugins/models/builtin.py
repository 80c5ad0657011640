"""Registers the built-in models, importing them only when models are asked for."""

from ehrkit import hookimpl


@hookimpl
def ehrkit_models() -> list[type]:
    from ehrkit.plugins.models.baselines.model import BASELINES
    from ehrkit.plugins.models.fusion.model import Fusion
    from ehrkit.plugins.models.gru_d.model import GRUD
    from ehrkit.plugins.models.han.model import Cnn, Cnn2, Han, Han2
    from ehrkit.plugins.models.hcet.model import HCET, MiME
    from ehrkit.plugins.models.rules.model import Rules
    from ehrkit.plugins.models.transfer.model import Transfer
    from ehrkit.plugins.models.transformer.model import Transformer

    return [
        Fusion,
        HCET,
        MiME,
        GRUD,
        Transformer,
        Han,
        Han2,
        Cnn,
        Cnn2,
        *BASELINES,
        Transfer,
        Rules,
    ]
