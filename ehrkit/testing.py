"""Invented patients, for tests and for adapters that write synthetic files."""

from typing import TYPE_CHECKING

from ehrkit.core.base.exports import lazy_exports

if TYPE_CHECKING:
    from ehrkit.core.synthetic.comorbidities import draw_comorbidities as draw_comorbidities
    from ehrkit.core.synthetic.comorbidities import draw_stance as draw_stance
    from ehrkit.core.synthetic.comorbidities import history_sentences as history_sentences
    from ehrkit.core.synthetic.comorbidities import medication_list as medication_list
    from ehrkit.core.synthetic.dice import Dice as Dice
    from ehrkit.core.synthetic.notes import Author as Author
    from ehrkit.core.synthetic.notes import paragraph as paragraph
    from ehrkit.core.synthetic.population import Population as Population
    from ehrkit.core.synthetic.population import write_population as write_population
    from ehrkit.core.synthetic.vocabulary import COMORBIDITIES as COMORBIDITIES
    from ehrkit.core.synthetic.vocabulary import LABS as LABS
    from ehrkit.core.synthetic.vocabulary import PHRASES as PHRASES
    from ehrkit.core.synthetic.vocabulary import code_descriptions as code_descriptions
else:
    __getattr__, __dir__, __all__ = lazy_exports(__name__)
