"""Images with several labels, against trec_eval on judgments that are worked out here."""

import numpy as np
import pyarrow as pa
import pytest
import pytrec_eval
from scipy.spatial.distance import cdist

from lookalike.core.errors import UsageError
from lookalike.evaluation import evaluate
from lookalike.pipeline import index_images
from lookalike.search import Searcher

COUNT = 40
RANDOM = np.random.default_rng(0)
VECTORS = RANDOM.normal(size=(COUNT, 4))
LABELS = [RANDOM.choice(list("abcdef"), n % 3, replace=False).tolist() for n in range(COUNT)]
GROUPS = [n % 7 or None for n in range(COUNT)]


@pytest.fixture(scope="module")
def searcher(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    columns = {"id": range(COUNT), "embedding": VECTORS.tolist(), "labels": LABELS, "group": GROUPS}
    index_images(pa.table(columns), store, descriptors="column", distances="manhattan")
    with Searcher(store) as searcher:
        yield searcher


@pytest.mark.parametrize(
    "options", [{}, {"include_self": True}, {"group_by": "group"}, {"depth": COUNT}], ids=str
)
def test_a_shared_label_is_relevant(searcher, options):
    def admitted(query, image):
        if query == image:
            return "include_self" in options
        return not ("group_by" in options and GROUPS[query] and GROUPS[query] == GROUPS[image])

    distances, qrels, run = cdist(VECTORS, VECTORS, "cityblock"), {}, {}
    for query in range(COUNT):
        images = [image for image in range(COUNT) if admitted(query, image)]
        if relevant := {str(n): 1 for n in images if set(LABELS[n]) & set(LABELS[query])}:
            qrels[str(query)] = relevant
            run[str(query)] = {str(n): -float(distances[query, n]) for n in images}
    theirs = pytrec_eval.RelevanceEvaluator(qrels, {"map"}).evaluate(run)
    scores = evaluate(searcher, **options)
    assert scores.protocol.queries == len(theirs)
    assert scores[0].map == pytest.approx(np.mean([each["map"] for each in theirs.values()]))


def test_a_list_is_no_group(searcher):
    with pytest.raises(UsageError, match="it holds lists"):
        evaluate(searcher, group_by="labels")
