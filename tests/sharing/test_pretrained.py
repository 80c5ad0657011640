"""A copy of a run that started from a pre-trained encoder holds nothing of either's patients."""

import pytest

import ehrkit
from tests.sharing.test_planted import (
    EVERYTHING,
    NAME,
    NETWORK,
    PLANTED_QUERY,
    POPULATION,
    SETTINGS,
    found_in,
)


@pytest.mark.slow
def test_nothing_planted_is_in_a_pre_trained_transformer(hospital, tmp_path):
    options = EVERYTHING | NETWORK | {"hidden_size": 8}
    encoder = hospital.pretrain(
        "custom", query=PLANTED_QUERY, population=POPULATION, options=options
    )
    model = ehrkit.model("transformer", encoder=encoder, steps=5)
    run = hospital.run(model, "custom", **SETTINGS)
    copy = run.share(hospital, tmp_path / "copy")
    assert NAME in found_in(run.folder)
    assert found_in(copy.folder) == set()
    assert copy.record.shared.largest_change < 1e-3
