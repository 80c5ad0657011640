"""What to tell a user who names a class of drugs, which no built-in table lists."""

import re
from collections.abc import Iterable

from ehrkit.core.vocabulary.drugs import ingredients_of
from ehrkit.core.vocabulary.notation import parse_all
from ehrkit.core.vocabulary.used import Scope

_CLASS = re.compile(
    r"\b(inhibitor|(beta)?blocker|(ant)?agonist|diuretic|statin|(cortico)?steroid|opi(oid|ate)"
    r"|glucocorticoid|benzodiazepine|(vaso)?pressor|inotrope|sedative|analgesic|laxative"
    r"|sul(f|ph)onylurea|cephalosporin|(fluoro)?quinolone|macrolide|aminoglycoside|carbapenem"
    r"|thiazide|bronchodilator|immunosuppressant|anti-?\w+(ant|ic|ive|al|let|ine)"
    r"|acei|arb|ssri|snri|nsaid|ppi|doac|noac|lmwh)s?\b"
)
_BY_INGREDIENTS = "or list its ingredients, as in drug:furosemide,drug:bumetanide."
_WITHOUT_ATHENA = (
    "A class of drugs needs Athena's vocabulary. Add that with `ehrkit ingest vocabulary` and "
    f"give the class's ATC code, {_BY_INGREDIENTS}"
)
_WITH_ATHENA = f"Give a class of drugs by its ATC code, such as ATC:C03C, {_BY_INGREDIENTS}"


def class_hint(source: Scope, entries: Iterable[str], words: str = "") -> str:
    """Empty unless a set or some words name a class that cannot be found that way."""
    codes = [code for code in parse_all(entries) if not code.excluded]
    names = [words.lower(), *(code.code for code in codes if code.system == "drug")]
    is_named = any(_CLASS.search(name) and not ingredients_of(name) for name in names)
    if source.db.execute("FROM our_concepts WHERE system = 'ATC' LIMIT 1").fetchone():
        return _WITH_ATHENA * is_named
    uncoded = """FROM used_codes
        WHERE kind = 'medication' AND system <> 'ATC' AND alt_system IS DISTINCT FROM 'ATC'"""
    has_class = is_named or any(code.system == "ATC" for code in codes)
    return _WITHOUT_ATHENA * bool(has_class and source.db.execute(uncoded).fetchone())
