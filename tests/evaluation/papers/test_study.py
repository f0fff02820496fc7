import pytest

from lookalike.evaluation.papers.study import beats, close_to, in_every_case, reaches

SCORES = {"a": 0.9, "b": 0.5, "c": 0.5, "d": 0.1}


@pytest.mark.parametrize(("figure", "holds"), [(0.509, True), (0.491, True), (0.489, False)])
def test_a_figure_is_matched_within_a_hundredth_on_either_side(figure, holds):
    assert close_to("", SCORES, {"a": 0.9, "b": figure}).holds is holds


@pytest.mark.parametrize(("figure", "holds"), [(0.2, True), (0.5, True), (0.501, False)])
def test_a_figure_is_reached_by_any_score_that_is_not_below_it(figure, holds):
    assert reaches("", SCORES, {"a": 0.9, "b": figure}).holds is holds


def test_every_winner_must_beat_every_loser_and_a_tie_is_no_win():
    assert beats("", SCORES, "ab", "d").holds
    tie = beats("", SCORES, "ab", "cd")
    assert (tie.verdict, tie.evidence) == ("disagrees", "b 0.500 against c 0.500")


def test_the_cases_that_fail_are_named():
    claim = in_every_case("", {"cow": True, "dog": False}, "classes")
    assert (claim.holds, claim.evidence) == (False, "1 of 2 classes; not dog")
