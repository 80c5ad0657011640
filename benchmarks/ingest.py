"""Ingest against a bare DuckDB load of the same files, one after another.

The bare load keeps every column and checks nothing. Each contender runs in a process of its own,
so that its time includes its imports and its peak memory is its own.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def bare_load(folder: Path, store: Path) -> None:
    import duckdb

    with duckdb.connect(store) as db:
        db.execute("SET enable_progress_bar = false")
        for number, file in enumerate(sorted(folder.glob("*.csv*"))):
            rows = db.read_csv(str(file), all_varchar=True, quotechar='"', escapechar='"')
            rows.create(f"table_{number}")


def ehrkit_ingest(folder: Path, store: Path) -> None:
    import ehrkit

    ehrkit.open(store).ingest("mimic", folder)


CONTENDERS = {"bare": bare_load, "ehrkit": ehrkit_ingest}


def measure(contender: str, folder: Path) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    # DuckDB ignores this variable and ehrkit obeys it; both are to have every core.
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "benchmarks.ingest", contender, str(folder), scratch]
        start = time.perf_counter()
        peak = subprocess.check_output(command, env=environment)
        return time.perf_counter() - start, float(peak)


def main() -> None:
    from benchmarks.mimic_copies import mimic_copies

    for copies in (1, 10, 100):
        folder = mimic_copies(copies)
        (bare, bare_peak), (ours, our_peak) = (measure(name, folder) for name in CONTENDERS)
        print(
            f"demo x {copies:<3}  bare DuckDB {bare:5.1f} s {bare_peak:5.0f} MB   "
            f"ehrkit {ours:5.1f} s {our_peak:5.0f} MB   {bare / ours:.2f}x as fast"
        )


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    else:
        CONTENDERS[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3], "store.duckdb"))
        bytes_per_unit = 1 if sys.platform == "darwin" else 1024
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / 1e6)
