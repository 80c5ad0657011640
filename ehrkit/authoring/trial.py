"""The working space of `ehrkit plugins check`, and what a plugin may ask of it."""

from __future__ import annotations

import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any

from ehrkit.api import store as api
from ehrkit.core.base.resources import current_resources
from ehrkit.core.contracts.choosing import plugin_class
from ehrkit.core.formats.synthesis import synth

_PLANTED_PATIENTS = 240
_HOSPITAL_PATIENTS = 300


class Trial:
    """Handed to `check_options` and `check_sample`. Its files are deleted after the checks."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._runs: dict[str, Path] = {}

    def new_folder(self) -> Path:
        """An empty folder, for any file that an option names."""
        return Path(tempfile.mkdtemp(dir=self._folder))

    def new_store(self) -> api.Store:
        """A store that holds nothing yet."""
        return api.Store(self.new_folder() / "ehrkit.duckdb", current_resources())

    def options_of(self, model: str) -> dict[str, Any]:
        """The options with which another model is checked."""
        return plugin_class("model", model).check_options(self)

    def earlier_run(self, model: str) -> Path:
        """The folder of a run of `model`, on patients like those of the checks but none of them."""
        if model not in self._runs:
            store = self.new_store()
            store.ingest("table", self.tables)
            run = store.run(model, "phenotyping", labels="planted", options=self.options_of(model))
            self._runs[model] = run.folder
        return self._runs[model]

    @cached_property
    def tables(self) -> Path:
        """A folder of invented outpatients, as plain tables."""
        from ehrkit.authoring.planted import Planted

        folder = self.new_folder()
        Planted.draw(_PLANTED_PATIENTS, seed=1).write_tables(folder)
        return folder

    @cached_property
    def hospital(self) -> api.Store:
        """A small version of the demo's store. Do not write to it."""
        files, store = self.new_folder(), self.new_store()
        synth("mimic", files, _HOSPITAL_PATIENTS)
        store.ingest("mimic", files)
        return store
