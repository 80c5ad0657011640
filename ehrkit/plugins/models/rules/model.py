"""The `rules` model."""

from __future__ import annotations

from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from ehrkit import EhrkitError, FitContext, Model, Options, Section, Table, Target
from ehrkit.plugins.models.rules.rulebook import Rule, is_among, read_rules, write_rules

if TYPE_CHECKING:
    import numpy as np

    from ehrkit import Examples

_FILE = "rules.csv"
_READS_MENTIONS = "reads-mentions"
"""An empty file, which runs of format 1 lack."""


class RulesOptions(Options):
    file: Path | None = None
    """A CSV file of your own rules, which replace the built-in ones for the targets it names."""


class Rules(Model):
    """Keywords and drugs in the notes, read with negation. It learns nothing."""

    name = "rules"
    reads = "notes"
    options: RulesOptions

    rules: list[Rule]
    """Those in use, each under the exact name of its target."""
    is_format1 = False

    def fit(self, train: Examples, validation: Examples, context: FitContext) -> None:
        custom = read_rules(self.options.file.expanduser()) if self.options.file else []
        built_in = read_rules(files(__package__) / _FILE)
        self.rules, self.is_format1 = [], False
        for target in self._class_targets:
            given = _rules_naming(target.name, custom)
            rules = given or _rules_naming(target.name, built_in)
            self.rules += [replace(rule, target=target.name) for rule in rules]
            for wanted in (rule.class_name for rule in given if rule.class_name):
                if not any(is_among(name, wanted) for name in target.classes):
                    context.remark(f"{target.name} has no class {wanted}: that rule is unused.")
        if lacking := [target.name for target in self.targets if not self._rules_for(target.name)]:
            raise EhrkitError(
                f"The rules model has no rules for {', '.join(lacking)}. Write them in a CSV file "
                "with the columns target, keywords and drugs, and give it as -o rules.file=FILE."
            )

    def predict(self, examples: Examples) -> np.ndarray:
        from ehrkit.plugins.models.rules import format1, scoring

        targets = [(target, self._rules_for(target.name)) for target in self._class_targets]
        counter = format1.count if self.is_format1 else scoring.count_mentions
        return scoring.score(examples, targets, counter)

    def redact(self, train: Examples) -> None:
        """The built-in rules come from no patient."""
        if self.options.file:
            raise EhrkitError(
                "This run cannot be shared: ehrkit cannot tell a name from a keyword in your file "
                "of rules. The model learns nothing, so read that file and send it instead."
            )

    def save(self, folder: Path) -> None:
        write_rules(folder / _FILE, self.rules)
        if not self.is_format1:
            (folder / _READS_MENTIONS).touch()

    def load(self, folder: Path) -> None:
        self.rules = read_rules(folder / _FILE)
        self.is_format1 = not (folder / _READS_MENTIONS).exists()

    def sections(self, train: Examples, test: Examples) -> list[Section]:
        table = Table(
            columns=["target", "class", "keywords", "drugs"],
            rows=[
                [text.replace("|", ", ") for text in (r.target, r.class_name, r.keywords, r.drugs)]
                for r in self.rules
            ],
        )
        text = "The model counts these phrases in the notes. It learned none of them from the data."
        return [Section(title="Rules", text=text, blocks=[table])]

    @property
    def _class_targets(self) -> list[Target]:
        """All of them, since this model is never given numbers or times."""
        return [target for target in self.targets if isinstance(target, Target)]

    def _rules_for(self, target: str) -> list[Rule]:
        return [rule for rule in self.rules if rule.target == target]


def _rules_naming(target: str, rules: list[Rule]) -> list[Rule]:
    return [rule for rule in rules if is_among(target, rule.target)]
