"""The share of drug orders whose name gives an ingredient, in public data sets.

    python -m benchmarks.drug_names DIR [--sample 100]

DIR holds mimic4-demo, mimic3-demo, eicu-demo and fhir-synthea-r4. `--sample` also prints that many
distinct names from each, drawn at random among those with an ingredient, for checking precision.
"""

import argparse
import bz2
import random
import re
from collections import Counter
from pathlib import Path

import polars as pl

from ehrkit.core.vocabulary.drugs import ingredients_of

_ORDER = re.compile(r'"medicationCodeableConcept":.*?"display":\s*"([^"]*)"', re.S)


def names_in(file: Path, column: str) -> Counter[str]:
    """Without the fluids and additives that MIMIC lists beside a main drug."""
    orders = pl.read_csv(file, infer_schema=False).rename(str.lower)
    if "drug_type" in orders:
        orders = orders.filter(drug_type="MAIN")
    return Counter(orders[column].drop_nulls())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sample", type=int, default=0)
    arguments = parser.parse_args()
    folder = arguments.folder
    bundles = (bz2.decompress(file.read_bytes()) for file in folder.glob("fhir-synthea-r4/*.bz2"))
    sets = {
        "MIMIC-IV demo": names_in(folder / "mimic4-demo/hosp/prescriptions.csv.gz", "drug"),
        "MIMIC-III demo": names_in(folder / "mimic3-demo/PRESCRIPTIONS.csv.gz", "drug"),
        "eICU demo": names_in(folder / "eicu-demo/medication.csv.gz", "drugname"),
        "Synthea": Counter(name for text in bundles for name in _ORDER.findall(text.decode())),
    }
    for title, orders in sets.items():
        known = sorted(filter(ingredients_of, orders))
        share = sum(map(orders.__getitem__, known)) / orders.total()
        print(
            f"{title}: {share:.1%} of {orders.total():,} named orders, "
            f"{len(known) / len(orders):.1%} of {len(orders):,} names"
        )
        for name in random.Random(0).sample(known, min(arguments.sample, len(known))):
            print(f"    {name} -> {' + '.join(ingredients_of(name))}")


if __name__ == "__main__":
    main()
