import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

import ehrkit
from ehrkit.core.base.errors import EhrkitError
from ehrkit.nn import as_tensors
from ehrkit.text import offsets_of
from tests.text.notes import examples_with

EMBED_ALONE = """
import pathlib, sys, numpy, polars, ehrkit
run, folder = map(pathlib.Path, sys.argv[1:])
notes = polars.read_parquet(folder / "notes.parquet")
examples = ehrkit.Examples.from_frames(notes.select("patient")[0], notes=notes, whole_record=True)
numpy.save(folder / "vector.npy", ehrkit.load_run(run).model.embed(examples))
"""


def transfer(store, encoder, source="b", **options):
    options |= {"encoder": encoder}
    return store.run("transfer", "phenotyping", labels="sepsis", source=source, options=options)


@pytest.mark.parametrize("finetune", [False, True])
def test_a_transfer_run_stands_without_its_encoder(store, han_run, tmp_path, finetune):
    copy = shutil.copytree(han_run.folder, tmp_path / "encoder")
    run = transfer(store, copy, finetune=finetune, finetune_epochs=3)
    shutil.rmtree(copy)
    assert run.metrics["auroc"]["value"] > 0.9

    reloaded = ehrkit.load_run(run.folder)
    both = run.predictions.join(reloaded.predict(store, source="b"), on="source_id")
    assert len(both) == 120
    np.testing.assert_allclose(both["score"], both["score_right"], atol=1e-4)
    examples = examples_with(tmp_path / "new", [["septic today"], ["resting"]])
    original = han_run.model.embed(examples)
    original /= np.linalg.norm(original, axis=1, keepdims=True)
    assert np.allclose(reloaded.model.embed(examples), original, atol=1e-6) != finetune


@pytest.mark.slow
def test_a_record_has_the_same_vector_alone_in_a_new_process(store, han_run, tmp_path):
    run = transfer(store, han_run.folder)
    record = ["Family here. Septic overnight.", "Stable"]
    alone = examples_with(tmp_path / "alone", [record])
    notes = alone.timeline("notes").join(alone.texts(), on="note").sort("note")
    notes.sink_parquet(tmp_path / "alone" / "notes.parquet", mkdir=True)
    subprocess.run([sys.executable, "-c", EMBED_ALONE, run.folder, tmp_path / "alone"], check=True)
    crowd = examples_with(tmp_path / "crowd", [["wheeze " * 200], ["stable"], record])
    expected = run.model.embed(crowd)[2:]
    np.testing.assert_allclose(np.load(tmp_path / "alone" / "vector.npy"), expected, atol=1e-6)


def test_the_encoders_own_patients_cannot_be_tested_on(store, han_run):
    with pytest.raises(EhrkitError, match="test patients were used to train"):
        transfer(store, han_run.folder, source="a")


def test_a_run_without_an_encoder_is_refused(store):
    words = store.run("bow-svm", "phenotyping", labels="sepsis", source="a")
    with pytest.raises(EhrkitError, match="is a bow-svm run"):
        transfer(store, words.folder)


class MeanOfWords(ehrkit.Network):
    def __init__(self, words, targets):
        super().__init__(8, targets)
        self.words = torch.nn.EmbeddingBag(words, 8, include_last_offset=True)

    def collate(self, notes):
        return as_tensors(
            {"input": notes.words().values, "offsets": offsets_of(notes.tokens_per_example)},
            self.device,
        )

    def embed(self, batch):
        return self.words(**batch)


class MeanWords(ehrkit.NetworkModel):
    name = "mean-words"

    def make_features(self):
        return ehrkit.NoteFeatures(ehrkit.NoteOptions(dimensions=4), "all")

    def make_network(self):
        return MeanOfWords(len(self.features.vocabulary) + 1, self.targets)


def test_a_plugins_network_serves_as_the_encoder(store, fresh_registry):
    options = {"learning_rate": 0.05, "epochs": 10}
    first = store.run(MeanWords, "phenotyping", labels="sepsis", source="a", options=options)
    run = transfer(store, first.folder, finetune=True, finetune_epochs=2)
    assert run.metrics["auroc"]["value"] > 0.9
    assert len(ehrkit.load_run(run.folder).predict(store, source="b")) == 120


def test_the_encoders_file_of_word_vectors_is_not_needed_again(store, tmp_path):
    (file := tmp_path / "vectors.txt").write_text("septic 1 2\n")
    options = {"word_vectors": file, "steps": 1, "hidden_size": 4}
    first = store.run("han2", "phenotyping", labels="sepsis", source="a", options=options)
    file.unlink()
    run = ehrkit.load_run(transfer(store, first.folder).folder)
    assert len(run.predict(store, source="b")) == 120
