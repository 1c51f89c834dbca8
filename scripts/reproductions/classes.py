"""Japanese Vowels' speakers, from hwres, from a device that loses neurons, and from reservoirpy."""

from dataclasses import replace

import numpy as np
from reservoirpy.mat_gen import uniform
from reservoirpy.nodes import Reservoir
from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV

import hwres
from hwres.model.metrics import accuracy
from scripts.common import data_folder, markdown_table
from scripts.reproductions._shared import a_tenth
from scripts.results import publish

SEEDS = range(7001, 7006)
NEURONS = 100
SOUND_UTTERANCES = 29
TRIALS = 32


def utterances(part):
    """A line is an utterance. Colons part its features, commas their steps, and the speaker is last."""
    text = (data_folder() / "japanese-vowels" / f"JapaneseVowels_{part}.ts").read_text()
    lines = [line.split(":") for line in text.partition("@data")[2].split()]
    recordings = [np.array([feature.split(",") for feature in line[:-1]], float).T for line in lines]
    return recordings, [line[-1] for line in lines]


def repaired(device_name, model, test, seed):
    """The labels from a device on which a tenth of the neurons crash."""
    lost = a_tenth(model, seed)
    step = sum(map(len, test[:SOUND_UTTERANCES]))
    with hwres.connect(device_name) as device:
        for neuron in lost:
            device.inject(f"crash:neuron:{neuron}@{step}")
        controller = hwres.Controller(device, model, recovery="prune")
        labels = controller.classify(test)
    assert controller.model.pruned_neurons == lost
    return labels


def pooled_states(reservoir, recordings, pool):
    reservoir.initialize(recordings[0])
    reservoir.reset()
    return np.array([pool(states) for states in reservoir.run(recordings)])


def reservoirpy_last(training, labels, test, seed):
    reservoir = Reservoir(NEURONS, sr=0.9, lr=0.1, seed=seed)
    states = pooled_states(reservoir, training + test, lambda states: states[-1])
    return RidgeClassifier(1e-6).fit(states[: len(training)], labels).predict(states[len(training) :])


def reservoirpy_searched(training, labels, test, seed):
    rng = np.random.default_rng(seed)

    def drawn(low, high):
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    def trial():
        scale = drawn(0.02, 2.5)
        settings = {"sr": drawn(0.2, 1.4), "lr": min(drawn(0.1, 1.8), 1), "input_scaling": drawn(0.03, 4)}
        return settings | {"bias": uniform(low=-scale, high=scale), "seed": seed}

    def states(settings, recordings):
        return pooled_states(Reservoir(NEURONS, **settings), recordings, lambda states: states.mean(axis=0))

    trials = [trial() for _ in range(TRIALS)]
    fits = [RidgeClassifierCV(np.logspace(-10, 2, 13)).fit(states(each, training), labels) for each in trials]
    best = np.argmax([fit.best_score_ for fit in fits])
    return fits[best].predict(states(trials[best], test))


def main():
    training, labels = utterances("TRAIN")
    test, truth = utterances("TEST")
    scores = {}
    for seed in SEEDS:
        model = hwres.train(training, labels, task="classify", neurons=NEURONS, seed=seed)
        given = {
            "hwres": model.classify(test),
            "hwres on `sim`, a tenth pruned": repaired("sim", model, test, seed),
            "hwres on `model`, a tenth pruned, without its training rows": repaired(
                "model", replace(model, series=None), test, seed
            ),
            "reservoirpy, last state": reservoirpy_last(training, labels, test, seed),
            "reservoirpy, mean state, searched": reservoirpy_searched(training, labels, test, seed),
        }
        for name, each in given.items():
            scores.setdefault(name, []).append(accuracy(each, truth))
    rows = [[name, *(f"{of(each):.2%}" for of in (np.mean, min, max))] for name, each in scores.items()]
    table = markdown_table(["Classifier", "Test accuracy", "Worst seed", "Best seed"], rows)
    publish("jobs", "classes", "scripts/reproduce classes", table)
