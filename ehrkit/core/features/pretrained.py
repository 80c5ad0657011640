"""Notes as vectors from a frozen Hugging Face encoder, which runs on this machine."""

import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import compress
from pathlib import Path
from types import ModuleType
from typing import NoReturn, Self

import numpy as np
import pyarrow.parquet as pq
import torch
from scipy import sparse

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import digest
from ehrkit.core.base.progress import progress
from ehrkit.core.examples.examples import Examples
from ehrkit.core.examples.snapshot import Snapshot
from ehrkit.core.models.redaction import unshareable
from ehrkit.core.networks.devices import current_device, running_on

CHUNK_TOKENS = 256
_NOTES_AT_ONCE, _CHUNKS_AT_ONCE = 256, 16
_FOLDER = "text-encoder"
_DOWNLOADED = ["*.json", "*.txt", "*.model", "model*.safetensors"]

Chunk = list[int]


class TextEncoder:
    """A note's vector is the mean of the encoder's last layer over its chunks' tokens."""

    def __init__(self, name: str | Path) -> None:
        with _quiet_transformers() as transformers:
            folder = _local_copy(name)
            safely = {"trust_remote_code": False, "local_files_only": True}
            try:
                self.model, loaded = transformers.AutoModel.from_pretrained(
                    folder,
                    use_safetensors=True,
                    dtype="float32",
                    output_loading_info=True,
                    **safely,
                )
                self.tokeniser = transformers.AutoTokenizer.from_pretrained(folder, **safely)
            except Exception as error:  # Each model family and file format raises its own kind.
                raise _unusable(name, _first_line(error)) from None
        # The pooler is never run. Any other absent weight would be a random one.
        if any(not key.startswith("pooler.") for key in loaded["missing_keys"]):
            raise _unusable(name, "some of its weights are missing")
        if not self.tokeniser.is_fast or len(self.tokeniser) <= len(self.tokeniser.all_special_ids):
            raise _unusable(name, "it has no tokenizer.json or vocabulary file")
        self.model.eval()
        weights = [zlib.crc32(weight.detach().numpy().tobytes()) for weight in self._weights()]
        self._key = digest(weights, self.tokeniser.get_vocab())

    def _weights(self) -> Iterator[torch.Tensor]:
        named = self.model.named_parameters()
        return (weight for key, weight in named if not key.startswith("pooler."))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(folder / _FOLDER)

    @staticmethod
    def is_in(folder: Path) -> bool:
        return (folder / _FOLDER).is_dir()

    def save(self, folder: Path) -> None:
        with _quiet_transformers():
            self.model.save_pretrained(folder / _FOLDER)
            self.tokeniser.save_pretrained(folder / _FOLDER)

    def redact(self) -> NoReturn:
        raise unshareable(
            "its text encoder was trained outside ehrkit, which cannot tell whose words it holds. "
            "Train the model again without -o text.encoder."
        )

    @property
    def size(self) -> int:
        return self.model.config.hidden_size

    def pooled(self, examples: Examples, notes: np.ndarray, weights: sparse.sparray) -> np.ndarray:
        """Unit-length sums of the vectors of `notes`, with a row of `weights` for each sum."""
        if not len(notes):
            return np.zeros((weights.shape[0], self.size), np.float32)
        snapshot = examples.snapshot
        folder = snapshot.cached(f"note-vectors-{self._key}", partial(self._encode_all, snapshot))
        vectors = np.load(folder / "vectors.npy", mmap_mode="r")[notes]
        return _unit_length(weights @ _unit_length(vectors)).astype(np.float32)

    def _encode_all(self, snapshot: Snapshot, folder: Path) -> None:
        """The notes are read twice: to find repeated chunks, and to encode the first of each."""
        found = [
            (np.array(notes, np.int64), np.array([*map(_hash, chunks)], "S16"))
            for notes, chunks in self._chunks(snapshot)
        ]
        notes, hashes = map(np.concatenate, zip(*found, strict=True))
        _, firsts, distinct = np.unique(hashes, return_index=True, return_inverse=True)
        count = pq.read_metadata(snapshot.path("texts")).num_rows
        ones = np.ones(len(notes), np.float32)
        note_counts = sparse.csr_array((ones, (distinct, notes)), shape=(len(firsts), count))
        vectors = np.lib.format.open_memmap(folder / "vectors.npy", "w+", "f4", (count, self.size))

        device, start = current_device(), 0
        self.model.to(device)
        with running_on(device), progress("Encoding notes", len(firsts)) as advance:
            for _, chunks in self._chunks(snapshot):
                places = np.arange(start, start + len(chunks))
                new = places[firsts[distinct[places]] == places]
                new = new[np.argsort([len(chunks[place - start]) for place in new], kind="stable")]
                for first in range(0, len(new), _CHUNKS_AT_ONCE):
                    batch = new[first : first + _CHUNKS_AT_ONCE]
                    sums = self._encode([chunks[place - start] for place in batch], device)
                    counts = note_counts[distinct[batch]].tocoo()
                    np.add.at(vectors, counts.col, counts.data[:, None] * sums[counts.row])
                    advance(len(batch))
                start += len(chunks)
        vectors.flush()

    def _chunks(self, snapshot: Snapshot) -> Iterator[tuple[list[int], list[Chunk]]]:
        """Some notes at a time: the note of each chunk, and its tokens. A blank note has none."""
        positions = getattr(self.model.config, "max_position_embeddings", CHUNK_TOKENS + 2)
        # RoBERTa counts two positions that it cannot use.
        longest = min(CHUNK_TOKENS, self.tokeniser.model_max_length, positions - 2)
        special = self.tokeniser.num_special_tokens_to_add()
        with pq.ParquetFile(snapshot.path("texts"), buffer_size=2**20, pre_buffer=False) as texts:
            for batch in texts.iter_batches(_NOTES_AT_ONCE, use_threads=False):
                cut = self.tokeniser(
                    batch["text"].fill_null("").to_pylist(),
                    max_length=longest,
                    truncation=True,
                    return_overflowing_tokens=True,
                )
                notes = batch["note"].to_numpy()[cut["overflow_to_sample_mapping"]]
                filled = [len(chunk) > special for chunk in cut["input_ids"]]
                yield notes[filled].tolist(), [*compress(cut["input_ids"], filled)]

    @torch.no_grad()
    def _encode(self, chunks: list[Chunk], device: torch.device) -> np.ndarray:
        """Each chunk's sum over its own tokens. Padding is masked, so the batch has no effect."""
        pad = partial(torch.nn.utils.rnn.pad_sequence, batch_first=True)
        tokens = [torch.tensor(chunk, device=device) for chunk in chunks]
        mask = pad([torch.ones_like(each) for each in tokens])
        encoder = self.model.get_encoder() if self.model.config.is_encoder_decoder else self.model
        padded = pad(tokens, padding_value=self.tokeniser.pad_token_id or 0)
        states = encoder(input_ids=padded, attention_mask=mask).last_hidden_state
        return (states * mask[:, :, None]).sum(dim=1).cpu().numpy()


def _hash(chunk: Chunk) -> bytes:
    return hashlib.blake2b(np.array(chunk).tobytes(), digest_size=16).digest()


def _unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)


@contextmanager
def _quiet_transformers() -> Iterator[ModuleType]:
    """The library, without its own progress bars and its reports on unused weights."""
    try:
        import transformers
    except ImportError:
        raise EhrkitError(
            "A text encoder needs the library transformers. Install it with: "
            'pip install ".[text]", in a clone of ehrkit'
        ) from None
    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _local_copy(name: str | Path) -> Path:
    """Only data files are ever fetched: no code, and no pickled weights."""
    from huggingface_hub import snapshot_download

    if Path(name).is_dir():
        return Path(name)
    try:
        return Path(snapshot_download(str(name), allow_patterns=_DOWNLOADED))
    except Exception as error:  # The hub's client has no common base for its errors.
        raise EhrkitError(
            f"The text encoder {name} is not a folder, and could not be fetched from Hugging Face "
            f"({_first_line(error)}). Check the name, or download the model and give its folder."
        ) from None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def _unusable(name: str | Path, cause: str) -> EhrkitError:
    return EhrkitError(
        f"The text encoder {name} cannot be used: {cause}. It must be a complete Hugging Face "
        "model with safetensors weights and no code of its own. If you trust one with pickled "
        "weights, load it yourself, save it with save_pretrained, and give that folder."
    )
