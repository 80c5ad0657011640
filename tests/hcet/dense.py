"""Equations 2 to 7 as the paper writes them, and random visits to try them on."""

from itertools import pairwise

import numpy as np
import torch

from ehrkit.core.features.arrays import Visits
from ehrkit.core.networks.devices import seeded
from ehrkit.core.networks.training import Labelled
from ehrkit.core.targets import Target, Targets
from ehrkit.core.text.ragged import offsets_of
from ehrkit.plugins.models.hcet.network import HCETNetwork

MODALITIES = ["diagnoses", "procedures", "medications", "demographics", "topics"]


def random_visits(modalities, patients, seed=0):
    random = np.random.default_rng(seed)
    coded = [index for index, name in enumerate(modalities) if name != "demographics"]
    feature_modality = np.repeat(np.array(coded, np.int64), 15)
    lengths = random.integers(1, 9, patients)
    multi_hot = random.random((lengths.sum(), len(feature_modality))) < 0.05
    return Visits(
        offsets_of(lengths),
        offsets_of(multi_hot.sum(axis=1)),
        multi_hot.nonzero()[1].astype(np.int32),
        random.normal(size=(len(multi_hot), 2)).astype(np.float32),
        np.zeros(len(multi_hot), np.float32),
        feature_modality,
    )


def has_first_code(patients, seed):
    visits = random_visits(MODALITIES, patients, seed)
    labels = [[0 in visits.take([row]).features] for row in range(patients)]
    return Labelled(visits, np.array(labels, np.int64))


def network_for(modalities, visits, **settings):
    with seeded(0):
        targets = Targets((Target("label"),))
        network = HCETNetwork(modalities, visits.feature_modality, targets, **settings)
        if network.logits is not None:
            torch.nn.init.normal_(network.logits)
    return network


def dense_scores(network, visits):
    gru, patients = network.gru.stock, []
    weights = (
        [1] * 9 if network.logits is None else network.logits.exp() / network.logits.exp().sum()
    )
    for first, last in pairwise(visits.visit_offsets):
        h = torch.zeros(1, gru.hidden_size)
        for t in range(first, last):
            multi_hot = torch.zeros(len(visits.feature_modality))
            multi_hot[visits.features[slice(*visits.feature_offsets[t : t + 2])]] = 1
            f = 0
            for j, modality in enumerate(network.modalities):
                own = torch.from_numpy(visits.feature_modality == j)
                w, x = network.codes.weight[own].T, multi_hot[own]
                if modality == "demographics":
                    w, x = network.demographics.weight, torch.from_numpy(visits.demographics[t])
                f = f + weights[j] * (w @ x)
            e = torch.relu(f) + f
            v = torch.relu(network.visit.weight @ e) + e
            _, h = gru(v[None], h)
        patients.append(h)
    return network.head(torch.cat(patients))
