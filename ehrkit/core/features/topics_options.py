"""The options of the topic model, apart from it so that listing models stays quick."""

from typing import Literal

from pydantic import Field

from ehrkit.core.contracts.options import Options


class TopicOptions(Options):
    """The settings of latent Dirichlet allocation."""

    engine: Literal["tomotopy", "gensim"] = "tomotopy"
    """What trains the LDA: tomotopy (Gibbs sampling) or gensim (variational Bayes, slower)."""
    count: int = Field(default=100, ge=2, le=1000)
    """The number of topics."""
    iterations: int = Field(default=100, ge=1)
    """Gibbs sweeps over the notes. gensim makes one pass for every twenty of them."""
    sample: int = Field(default=5_000_000, ge=1)
    """Topics are learned from randomly drawn training notes of about this many tokens in all."""
