"""What an outside author gets from `NetworkModel`."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from torch import nn

import ehrkit
from tests.clinic import QUERY
from tests.features.records import context_in, diagnosis, examples_of


class Layer(ehrkit.Network):
    def __init__(self, columns, targets):
        super().__init__(8, targets)
        self.layer = nn.Linear(columns, 8)

    def embed(self, batch):
        return self.layer(batch.matrix).tanh()


class Shallow(ehrkit.NetworkModel):
    name = "shallow"

    def make_features(self):
        return ehrkit.FlatFeatures(["diagnoses"])

    def make_network(self):
        return Layer(len(self.features.columns), self.targets)


def test_features_and_a_module_make_a_whole_model(clinic, fresh_registry):
    run = clinic.run(Shallow, "custom", query=QUERY, options={"learning_rate": 0.03})
    assert run.metrics["auroc"]["value"] > 0.8

    [section] = run.sections[0]
    history, [curve] = run.model.history, section.blocks
    assert curve.series["validation"] == history.validation_loss
    assert history.best_step == history.steps[np.argmin(history.validation_loss)]
    assert f"step {history.best_step} " in section.text


class UnweightedLayer(Layer):
    def loss(self, batch, labels):
        return super().loss(batch, labels) + 1e-4 * self.layer.weight.square().sum()


class Unweighted(Shallow):
    def make_network(self):
        return UnweightedLayer(len(self.features.columns), self.targets)


@pytest.mark.parametrize(("model", "risks"), [(Shallow, [0.25, 0.8]), (Unweighted, [0.25, 0.5])])
def test_the_examples_weights_count_unless_the_loss_takes_none(tmp_path, model, risks):
    """Of those with the second code, three in four positives were lost to follow-up."""
    rows = np.arange(80)
    second, labels = rows % 2, np.where(rows % 2, rows % 4 == 1, rows % 8 == 0).astype(int)
    events = [diagnosis(row, 5, ["401", "250"][code]) for row, code in enumerate(second)]
    examples = examples_of(tmp_path / "data", 80, events, labels=labels)
    examples = replace(examples, known_weights=1.0 + 3 * second * labels)
    model, context = model(learning_rate=0.02, batch_size=80, patience=50), context_in(tmp_path)
    model.targets = ehrkit.Targets((ehrkit.Target("label"),))
    model.fit(examples, examples, context)
    np.testing.assert_allclose(expit(model.predict(examples)[:2, 0]), risks, atol=0.02)
    assert any("without the weights" in text for text in context.remarks) == (risks[1] == 0.5)


def test_listing_a_network_model_imports_no_torch():
    code = "import sys, ehrkit.plugins.models.hcet.model; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
