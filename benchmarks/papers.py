"""The search over the choices that two papers leave open. It times nothing, and needs `--data`."""

from collections import Counter
from dataclasses import replace
from functools import cache, lru_cache
from itertools import combinations
from typing import get_args

import numpy as np

from lookalike.core.decoding import decode
from lookalike.core.distances import build_metric
from lookalike.core.errors import UsageError
from lookalike.core.pixels import Pixels
from lookalike.descriptors.learned.codebook import nearest_words
from lookalike.descriptors.learned.surf_bow import SurfWords
from lookalike.descriptors.shape.invariants import Family, moment_square
from lookalike.descriptors.shape.moment_lbp import MomentLBP
from lookalike.descriptors.shape.moments import Moments
from lookalike.evaluation.classification.classifiers import PENALTY, train_svm
from lookalike.evaluation.classification.classifying import FOLDS
from lookalike.evaluation.classification.labelled_sets import assign_folds, number_groups
from lookalike.evaluation.papers.data_sets import COIL_20, ETH_80, ORL
from lookalike.evaluation.papers.moment_lbp import gallery_and_queries, moved
from lookalike.evaluation.papers.trial import Trial

# The first value of each choice is the default, from which a search starts.
SURF_CHOICES = {
    "threshold": (4e-4, 1e-4, 2e-5, 4e-6),
    "words": (512, 256, 1024, 2048),
    "power": (1.0, 0.5, 0.0),
    "C": (PENALTY, 1.0, 100.0),
}
MOMENT_LBP_CHOICES = {
    "absolute": (False, True),
    "cells": (1, 3, 5, 10),
    "weights": ("equal", "order", "contrast", "magnitude"),
    "order": (31, 23, 15, 11),
    "emphasis": (0.0, 0.5, 1.0),
}
MOMENTS_CHOICES = {"order": (12, 7, 15, 23, 31)}
FAMILIES = get_args(Family)
NOISE = 20
"""The standard deviation, in grey levels, of the Gaussian noise on a noisy query's object."""
OTHER_CODEBOOKS = 4

CHI2 = build_metric("chi2", "histogram")


def defaults(choices):
    return {name: values[0] for name, values in choices.items()}


def ascend(choices, score, start):
    """Change one choice at a time to its best value, until no change raises `score`."""
    best = start
    while True:
        before = best
        for name, values in choices.items():
            # The current options come first, so that they win a tie.
            candidates = [best, *(best | {name: value} for value in values)]
            best = max(candidates, key=lambda options: score(**options))
        if best == before:
            return best


def spelt(options):
    return ":".join(f"{name}={value}".lower() for name, value in options.items())


def labelled_images(inputs, data_set):
    if not inputs.data:
        raise SystemExit(f"This suite needs --data, a folder with {data_set.folder}/.")
    return Trial.listed(str(inputs.data / data_set.folder), [], inputs.work, False).images


class SurfSearch:
    """ETH-80 in the folds of `cross_validate`, with detected points that are upright or not."""

    def __init__(self, images, upright):
        images = [images[row] for row in np.random.default_rng(0).permutation(len(images))]
        self.classes = np.unique([image.label for image in images], return_inverse=True)[1]
        self.folds = assign_folds(self.classes, number_groups(images, "folder"), FOLDS)
        self.pictures = [Pixels(decode(image.uri).grey) for image in images]
        self.method = SurfWords(points="detected", upright=upright)
        self.features = lru_cache(2)(self.features)
        self.nearest = cache(self.nearest)
        self.distances = lru_cache(16)(self.distances)
        self.inner_hits = cache(self.inner_hits)

    def features(self, threshold):
        return list(map(replace(self.method, threshold=threshold).features, self.pictures))

    def nearest(self, threshold, words, seed):
        """Fit a codebook on a seeded sample of the images, and find each patch's word."""
        method = replace(self.method, threshold=threshold, words=words)
        rows = np.random.default_rng(seed).permutation(len(self.pictures))[: method.sample_size]
        codebook = method.fit([method.gather(self.pictures[row]) for row in rows])["codebook"]
        return [nearest_words(features, codebook) for features in self.features(threshold)]

    def distances(self, threshold, words, power, seed):
        method = replace(self.method, words=words, power=power)
        vectors = np.array(list(map(method.histogram, self.nearest(threshold, words, seed))))
        return CHI2.pairwise(vectors, vectors)

    def hits(self, tested, C, seed=0, **options):
        """Train on the other folds, and count the right answers in each fold, 0 if untested."""
        distances, unseen = self.distances(**options, seed=seed), np.isin(self.folds, tested)
        predict = train_svm(distances[np.ix_(~unseen, ~unseen)], self.classes[~unseen], C)
        right = predict(distances[np.ix_(unseen, ~unseen)]) == self.classes[unseen]
        return np.bincount(self.folds[unseen], right, FOLDS)

    def inner_hits(self, **options):
        """For each outer fold, count the right answers of a cross-validation that never sees it.

        The folds are joined in blocks of two. An SVM trained without two blocks is tested on each
        on behalf of the other's folds, so ten SVMs serve all ten inner cross-validations.
        """
        totals = np.zeros(FOLDS)
        for first, second in combinations(np.arange(FOLDS).reshape(-1, 2), 2):
            hits = self.hits([*first, *second], **options)
            totals[first] += hits[second].sum()
            totals[second] += hits[first].sum()
        return totals

    def chosen_for(self, fold):
        start = defaults(SURF_CHOICES)
        return ascend(SURF_CHOICES, lambda **options: self.inner_hits(**options)[fold], start)

    def accuracy(self, options_by_fold, seed=0):
        hits = (self.hits([fold], **each, seed=seed) for fold, each in enumerate(options_by_fold))
        return sum(hits).sum() / len(self.classes)


def surf_svm(inputs):
    """The SVM on ETH-80, in per cent. Each fold's options are chosen on other folds' objects."""
    yield "Points", "Options", "Folds that chose them", "Accuracy", "With other codebooks"
    images = labelled_images(inputs, ETH_80)
    for points in ("oriented", "upright"):
        search = SurfSearch(images, points == "upright")
        chosen = [search.chosen_for(fold) for fold in range(FOLDS)]
        votes = Counter(map(spelt, chosen))
        yield points, "each fold's own", FOLDS, f"{100 * search.accuracy(chosen):.1f}", ""
        commonest = max(chosen, key=lambda options: votes[spelt(options)])
        for options in (commonest, defaults(SURF_CHOICES)):
            seeds = range(1 + OTHER_CODEBOOKS)
            first, *others = (f"{100 * search.accuracy([options] * FOLDS, s):.1f}" for s in seeds)
            yield points, spelt(options), votes.pop(spelt(options), 0), first, ", ".join(others)
        for options, count in votes.most_common():
            yield points, options, count, "", ""


class MomentSearch:
    """One set's gallery and moved queries, as `reproduce moment-lbp` makes them."""

    def __init__(self, images):
        gallery, queries = gallery_and_queries(images)
        self.known, self.truth = (np.array([e.label for e in each]) for each in (gallery, queries))
        random = np.random.default_rng(0)
        noisy = {
            image: random.normal(grey, NOISE).round().clip(0, 255).astype(np.uint8)
            for image, grey in queries.items()
        }
        self.pictures = {
            "gallery": moved(gallery, "plain"),
            "moved": moved(queries, "all three"),
            "noisy": moved(noisy, "all three"),
        }
        self.squares = cache(self.squares)
        self.accuracy = cache(self.accuracy)

    def squares(self, pictures, family):
        """Every lower order's square of moments is a corner of these."""
        order = max(MOMENT_LBP_CHOICES["order"])
        return np.array([moment_square(grey, family, order) for grey in self.pictures[pictures]])

    def vectors(self, pictures, method):
        if isinstance(method, Moments):
            return method.describe_many(list(map(Pixels, self.pictures[pictures])))
        squares = self.squares(pictures, method.family)[:, : method.order + 1, : method.order + 1]
        return np.array([method.histograms(method.draw(square)) for square in squares])

    def accuracy(self, method, queries):
        metric = build_metric(method.distances[0], method.values)
        distances = metric.pairwise(self.vectors(queries, method), self.vectors("gallery", method))
        return np.mean(self.known[distances.argmin(axis=1)] == self.truth)

    def by_family(self, method, queries="moved"):
        return [self.accuracy(replace(method, family=family), queries) for family in FAMILIES]

    def chosen(self, method, choices):
        """Return the method with the options that are best on average over the families."""

        def score(**options):
            try:
                return np.mean(self.by_family(replace(method, **options)))
            except UsageError:
                return 0

        # These choices interact, so a second ascent starts from the far end of every list.
        starts = defaults(choices), {name: values[-1] for name, values in choices.items()}
        ends = [ascend(choices, score, start) for start in starts]
        return max(ends, key=lambda options: score(**options))


def moment_lbp(inputs):
    """The share of moved queries recognised, with options that were chosen on the other set."""
    yield "Scored on", "Descriptor", "Options", *FAMILIES, "Mean", "Mean, noisy", "Mean when chosen"
    searches = {each.name: MomentSearch(labelled_images(inputs, each)) for each in (COIL_20, ORL)}
    methods = [
        ("moments", Moments(), {}),
        ("moments", Moments(), MOMENTS_CHOICES),
        ("moment-lbp", MomentLBP(), {}),
        ("moment-lbp", MomentLBP(), MOMENT_LBP_CHOICES),
        ("moment-lbp:momentgram=rebuilt", MomentLBP(momentgram="rebuilt"), MOMENT_LBP_CHOICES),
    ]
    for chosen_on, scored_on in ((COIL_20.name, ORL.name), (ORL.name, COIL_20.name)):
        for spec, start, choices in methods:
            options = searches[chosen_on].chosen(start, choices)
            method = replace(start, **options)
            scores = searches[scored_on].by_family(method)
            noisy = searches[scored_on].by_family(method, "noisy")
            means = map(np.mean, (scores, noisy, searches[chosen_on].by_family(method)))
            figures = (f"{figure:.3f}" for figure in (*scores, *means))
            yield scored_on, spec, spelt(options) or "default", *figures


PARTS = [surf_svm, moment_lbp]
