"""The ingredients of a source's drugs, by the store's vocabulary or else by their names."""

from collections.abc import Iterable

from ehrkit.core.vocabulary.drugs import ingredients_for, ingredients_of
from ehrkit.core.vocabulary.hierarchy import has_vocabulary, ingredients_in_store
from ehrkit.core.vocabulary.products import narrowing_words, product_words
from ehrkit.core.vocabulary.used import Scope, count_codes

_DRUGS = "SELECT stored_system, stored_code, description FROM code_names WHERE kind = 'medication'"


def drug_ingredients(source: Scope) -> dict[tuple[str, str], set[str]]:
    """For each `system` and `code` of a drug, as stored. It is empty where none is known."""
    count_codes(source)
    listed: dict[tuple[str, str], list[str]] = {}
    if has_vocabulary(source.db):
        for system, code, name in source.db.execute(ingredients_in_store(source)).fetchall():
            listed.setdefault((system, code), []).append(name)
    found: dict[tuple[str, str], set[str]] = {}
    for system, code, description in source.db.execute(_DRUGS).fetchall():
        own = ingredients_for(system, code, description, listed.get((system, code), ()))
        found.setdefault((system, code), set()).update(own)
    return found


def drugs_containing(source: Scope, names: Iterable[str]) -> set[tuple[str, str]]:
    """The drugs that have all the ingredients of one of these names, which may be brands, and
    whose own names have any further word of it.
    """
    names = {name.lower() for name in names}
    wanted = [(ingredients_of(name) or (name,), narrowing_words(name)) for name in names]
    ingredients, found = drug_ingredients(source), set()
    for system, code, description in source.db.execute(_DRUGS).fetchall():
        own = ingredients[system, code]
        # Potassium covers potassium chloride, and isosorbide both of its nitrates.
        held = own | {ingredient.split()[0] for ingredient in own}
        if not own.isdisjoint(names) or any(
            held.issuperset(drug)
            and (not words or words <= product_words(f"{code} {description or ''}"))
            for drug, words in wanted
        ):
            found.add((system, code))
    return found
