"""The four hooks. A package implements them in a module named in the entry-point group `ehrkit`."""

import pluggy

hookspec = pluggy.HookspecMarker("ehrkit")
hookimpl = pluggy.HookimplMarker("ehrkit")


@hookspec
def ehrkit_adapters() -> list[type]:  # type: ignore[empty-body]
    """Return adapter classes, for `ehrkit ingest`, `synth` and `export`."""


@hookspec
def ehrkit_tasks() -> list[type]:  # type: ignore[empty-body]
    """Return task classes, for `ehrkit cohort` and `run`."""


@hookspec
def ehrkit_models() -> list[type]:  # type: ignore[empty-body]
    """Return model classes, for `ehrkit run`."""


@hookspec
def ehrkit_studies() -> list[type]:  # type: ignore[empty-body]
    """Return study classes, for `ehrkit reproduce`."""
