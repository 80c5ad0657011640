"""Registers the built-in adapters, importing them only when adapters are asked for."""

from ehrkit import hookimpl


@hookimpl
def ehrkit_adapters() -> list[type]:
    from ehrkit.adapters.eicu.adapter import EicuAdapter
    from ehrkit.adapters.fhir.adapter import FhirAdapter
    from ehrkit.adapters.i2b2.adapter import I2b2Adapter
    from ehrkit.adapters.meds.adapter import MedsAdapter
    from ehrkit.adapters.mimic.adapter import MimicAdapter
    from ehrkit.adapters.omop.adapter import OmopAdapter, VocabularyAdapter
    from ehrkit.adapters.physionet.adapter import Physionet2012Adapter, Physionet2019Adapter
    from ehrkit.adapters.table.adapter import TableAdapter

    return [
        MimicAdapter,
        TableAdapter,
        FhirAdapter,
        OmopAdapter,
        MedsAdapter,
        I2b2Adapter,
        EicuAdapter,
        Physionet2012Adapter,
        Physionet2019Adapter,
        VocabularyAdapter,
    ]
