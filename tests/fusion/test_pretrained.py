import json
import shutil
import sys

import numpy as np
import pytest
import torch
from scipy import sparse

import ehrkit
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.features.pretrained import TextEncoder
from tests.clinic import CUTOFF, QUERY, clinic_tables, store_from
from tests.fusion.planted import examples_of

transformers = pytest.importorskip("transformers")
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "cough", "knee", "pain", "rash", "tired"]


@pytest.fixture
def tiny(tmp_path):
    """The folder of an untrained BERT that reads 12 words at a time."""
    folder = tmp_path / "tiny"
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 16}
    config = transformers.BertConfig(
        vocab_size=len(WORDS), num_hidden_layers=1, num_attention_heads=2, **sizes
    )
    transformers.BertModel(config).save_pretrained(folder)
    transformers.BertTokenizer({word: i for i, word in enumerate(WORDS)}).save_pretrained(folder)
    return folder


def vectors(encoder, folder, texts, times=1):
    examples = examples_of(folder, [], [(0, CUTOFF, text) for text in texts], np.zeros((1, 1)))
    for _ in range(times):
        found = encoder.pooled(examples, np.arange(len(texts)), sparse.eye_array(len(texts)))
    return found


def test_a_vector_is_the_mean_over_all_chunks_whatever_the_batch(tiny, tmp_path):
    encoder, chunks = TextEncoder(tiny), ["knee pain " * 6, "rash cough tired"]
    with torch.no_grad():
        states = [
            encoder.model(**encoder.tokeniser(each, return_tensors="pt"))[0] for each in chunks
        ]
    twin = torch.nn.functional.normalize(torch.cat(states, dim=1).mean(dim=1))
    found = vectors(encoder, tmp_path, ["cough", "".join(chunks), " "])
    np.testing.assert_allclose(found[1], twin[0], atol=1e-5)
    assert not found[2].any()


def test_each_distinct_chunk_is_encoded_once(tiny, tmp_path):
    encoder, sizes = TextEncoder(tiny), []
    encoder.model.register_forward_hook(lambda module, inputs, out: sizes.append(len(out[0])))
    found = vectors(encoder, tmp_path, ["knee pain " * 18, "rash"] * 200, times=2)
    assert sum(sizes) == 2
    np.testing.assert_allclose(found[:2], found[-2:], atol=1e-6)


@pytest.mark.parametrize("model", ["fusion", "transfer"])
def test_a_run_predicts_without_the_original_encoder(tiny, tmp_path, model):
    store = store_from(tmp_path, clinic_tables(80))
    options = {"text.encoder": str(tiny)} | ({"epochs": 1} if model == "fusion" else {})
    run = store.run(model, "custom", query=QUERY, options=options)
    shutil.rmtree(tiny)
    again = (
        ehrkit.load_run(run.folder).predict(store, at=CUTOFF).join(run.predictions, on="source_id")
    )
    assert again["score"].std() > 0
    again = again.remove(split="validation")  # fusion keeps their out-of-fold scores.
    assert (again["score"] - again["score_right"]).abs().max() < 1e-4
    assert "encoder" in (run.folder / "report.html").read_text().lower()


def test_pickled_weights_are_refused(tiny):
    torch.save(TextEncoder(tiny).model.state_dict(), tiny / "pytorch_model.bin")
    (tiny / "model.safetensors").unlink()
    with pytest.raises(EhrkitError, match="safetensors weights"):
        TextEncoder(tiny)


def test_a_model_with_code_of_its_own_is_refused(tiny):
    (tiny / "own.py").write_text(f"open({str(tiny / 'ran')!r}, 'w')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Own", "AutoModel": "own.Own"}}
    (tiny / "config.json").write_text(json.dumps(own))
    with pytest.raises(EhrkitError, match="no code of its own"):
        TextEncoder(tiny)
    assert not (tiny / "ran").exists()


def test_an_incomplete_folder_is_refused(tiny):
    (tiny / "tokenizer.json").unlink()
    with pytest.raises(EhrkitError, match="cannot be used"):
        TextEncoder(tiny)


def test_without_the_extra_the_message_names_it(tiny, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(EhrkitError, match=r"pip install .*\[text\]"):
        TextEncoder(tiny)


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        ("transfer", {"encoder": "a", "text.encoder": "b"}, "exactly one encoder"),
        ("transfer", {"finetune": True, "text.encoder": "b"}, "stays frozen"),
        ("fusion", {"modalities": "diagnoses", "text.encoder": "b"}, "nothing to read"),
    ],
)
def test_options_that_contradict_each_other(clinic, model, options, cause):
    with pytest.raises(EhrkitError, match=cause):
        clinic.run(model, "custom", query=QUERY, options=options)


def test_a_published_encoder_knows_synonyms(tmp_path):
    try:
        encoder = TextEncoder("sentence-transformers/all-MiniLM-L6-v2")
    except EhrkitError as error:
        if "could not be fetched" not in str(error):
            raise
        pytest.skip(str(error))
    attack, infarction, ankle = vectors(
        encoder, tmp_path, ["He had a heart attack.", "Myocardial infarction.", "Sprained ankle."]
    )
    assert attack @ infarction > attack @ ankle
