"""Registers the built-in studies, importing them only when studies are asked for."""

from ehrkit import hookimpl


@hookimpl
def ehrkit_studies() -> list[type]:
    from ehrkit.plugins.studies.han.study import HanStudy
    from ehrkit.plugins.studies.hcet.study import HcetStudy
    from ehrkit.plugins.studies.physionet.study import Physionet2012Study, Physionet2019Study

    return [HcetStudy, HanStudy, Physionet2012Study, Physionet2019Study]
