"""Takes a corpus and a configuration through the data pipeline, as a trial does."""

from dataclasses import dataclass

import torch

from medcycle.model import methods
from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.arrays import Needs
from medcycle.model.data.corpus.parts import Corpus
from medcycle.model.data.corpus.selection import select
from medcycle.model.data.prepare import evaluation_inputs, prepare, training_vocabulary


@dataclass(frozen=True)
class Setup:
    corpus: Corpus
    config: TrialConfig

    @property
    def selection(self):
        return select(self.corpus, self.config)

    @property
    def vocabulary(self):
        return training_vocabulary(self.selection, self.config)

    def check(self):
        methods.check(self.selection, self.config)

    def data(self, **needs):
        return prepare(self.selection, self.config, Needs(**needs))

    def started(self, selection=None):
        """Returns a new seeded network, and what its `learn` takes."""
        selection = selection or self.selection
        methods.check(selection, self.config)
        torch.manual_seed(0)
        vocabulary = training_vocabulary(selection, self.config)
        network = methods.build_network(self.config, vocabulary)
        return network, network.prepare(prepare(selection, self.config, network.needs(selection)))

    def images_of(self, part):
        return evaluation_inputs(part, self.config.image, self.corpus.cache)
