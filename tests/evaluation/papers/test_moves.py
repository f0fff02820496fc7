import numpy as np
import pytest

from lookalike.evaluation.papers.moves import MOVES, OBJECT_SIDE, placed


def test_a_plain_picture_keeps_its_pixels():
    grey = np.random.default_rng(0).integers(1, 256, (31, 20), np.uint8)
    background = placed(grey)
    assert (background[background > 0] == grey.ravel()).all()


@pytest.mark.parametrize("move", list(MOVES)[1:])
def test_a_move_keeps_the_whole_object_on_the_background(move):
    square = np.full((OBJECT_SIDE, OBJECT_SIDE), 255, np.uint8)
    for seed in range(50):
        background = placed(square, MOVES[move], seed)
        assert (background != placed(square)).any()
        assert background[1:-1, 1:-1].sum() == background.sum()
