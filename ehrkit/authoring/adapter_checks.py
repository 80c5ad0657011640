"""The checks of an adapter, on its own sample and on files that are not its own."""

import random
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from ehrkit.api.store import Store
from ehrkit.authoring.checks import Checks, Failed, Skipped
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.formats.adapter import Adapter

_PATIENTS = 30
_TABLES = ("patients", "visits", "events", "notes", "labels", "codes", "periods", "identifiers")


class AdapterChecks(Checks):
    kind = "adapter"

    def further(self) -> dict[str, Callable[[], object]]:
        return {
            "wrong folder": self.wrong_folder,
            "sample": lambda: self.ingested,
            "determinism": self.determinism,
            "damaged files": self.damaged_files,
        }

    @cached_property
    def sample(self) -> Path:
        return self._make_sample()

    @cached_property
    def ingested(self) -> Store:
        return self._ingest(self.sample)

    def wrong_folder(self) -> None:
        folder = self.trial.new_folder()
        self._require_refusal(folder, "an empty folder")
        for name, text in {"a.csv": "x,y\n1,2\n", "a.json": "{}", "a.xml": "<a/>"}.items():
            (folder / name).write_text(text, encoding="utf-8")
        self._require_refusal(folder, "a folder of unrelated files")

    def determinism(self) -> None:
        stores = self.ingested, self._ingest(self._make_sample())
        for table in _TABLES:
            query = f"SELECT count(*), sum(hash(row)) AS content FROM {table} AS row"
            if len({store.sql(query).row(0) for store in stores}) > 1:
                raise Failed(f"Making and reading the sample again gave other {table}.")

    def damaged_files(self) -> None:
        """The sample's file names, with noise in them."""
        sample, folder = self.sample, self.trial.new_folder()
        for file in filter(Path.is_file, [sample, *sample.rglob("*")]):
            copy = folder / file.relative_to(sample.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(random.Random(0).randbytes(500))
        self._require_refusal(folder / sample.name, "files that hold noise")

    def _make_sample(self) -> Path:
        if sample := self.plugin.check_sample(self.trial):
            return Path(sample)
        if self.plugin.synthesise is Adapter.synthesise:
            raise Skipped("It has no sample: write `check_sample` or `synthesise`.")
        folder = self.trial.new_folder()
        self.plugin(**self.options).synthesise(folder, _PATIENTS, seed=0)
        return folder

    def _ingest(self, path: Path) -> Store:
        store = self.trial.new_store()
        store.ingest(self.plugin.name, path, **self.options)
        return store

    def _require_refusal(self, path: Path, what: str) -> None:
        try:
            self._ingest(path)
        except EhrkitError:
            return
        except Exception as error:
            raise Failed(
                f"Given {what}, it raised {self.describe(error)}. "
                "Raise EhrkitError, naming the cause and the remedy."
            ) from None
        raise Failed(f"Given {what}, it stored patients.")
