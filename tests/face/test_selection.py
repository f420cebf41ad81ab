import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from closeup.face.selection import (
    Score,
    best_of,
    mean_psnrs,
    mean_rmshds,
    pair_scores,
    score_candidates,
)
from closeup.geometry.mesh import Mesh

# The thesis's tables 4.1 and 4.2, 4.4 and 4.5, 4.7 and 4.8, with the winners that it names.
CASES = [
    (
        "24.1 23.1 21.6 17.1 18.8 22.8 24.3 22.1 24.0 24.2",
        "1.09 1.20 1.35 1.87 1.32 1.00 1.42 1.10 1.26 1.26",
        6,
    ),
    (
        "29.1 29.2 27.2 21.6 24.0 28.0 27.6 28.7 27.4 28.6",
        ".529 .614 1.08 .644 .646 .537 .756 .508 .651 .907",
        8,
    ),
    (
        "26.6 26.4 16.6 25.4 25.5 26.9 25.0 24.7 14.3 27.0",
        "2.1 2.2 1.7 1.5 1.6 1.6 1.5 1.7 1.0 1.5",
        10,
    ),
]


def numbers(text):
    return np.array(text.split(), float)


def square(height, width=1.0):
    corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * width + (0, 0, height)
    return Mesh(corners, np.array([[0, 1, 2], [0, 2, 3]], np.int32))


@pytest.mark.parametrize(("psnrs", "distances", "winner"), CASES)
def test_the_thesis_winners(psnrs, distances, winner):
    scores = pair_scores(numbers(psnrs), numbers(distances))
    assert best_of([Score(0, 0, score) for score in scores]) + 1 == winner


def test_table_4_3_but_for_its_misprinted_seventh_score():
    printed = numbers("0.96 0.90 0.82 0.62 0.77 0.97 0.85 0.92 0.89 0.90")
    assert pair_scores(*map(numbers, CASES[0][:2])) == pytest.approx(printed, abs=0.012)


def test_psnr_is_averaged_in_decibels():
    pictures = [np.full((4, 4, 3), level, np.uint8) for level in (0, 10, 30)]
    assert mean_psnrs(pictures)[0] == pytest.approx(10 * np.log10(255**2 / (10 * 30)))


def test_distances_run_from_vertices_to_the_surface():
    # The small square's corners lie over the large one's inside, but not the other way round.
    small, large = mean_rmshds([square(0.5, width=0.5), square(0.0)])
    assert small == pytest.approx(0.5)
    assert large == pytest.approx(np.sqrt(0.75))


@pytest.mark.parametrize("count", [1, 3])
def test_one_candidate_or_identical_ones_score_finitely(count):
    scores = score_candidates(
        [np.zeros((4, 4, 3), np.uint8)] * count, [square(0)] * count, 0.5, 0.5
    )
    assert scores == [Score(100.0, 0.0, 1.0)] * count
    assert best_of(scores) == 0


@given(
    st.lists(st.tuples(st.floats(0, 100), st.floats(0, 50)), min_size=1, max_size=12),
    st.floats(0, 1),
)
def test_scores_are_bounded_and_ignore_order(pairs, alpha):
    psnrs, distances = np.array(pairs).T
    scores = pair_scores(psnrs, distances, alpha, 1 - alpha)
    assert np.all((scores >= 0) & (scores <= 1 + 1e-12))
    assert pair_scores(psnrs[::-1], distances[::-1], alpha, 1 - alpha)[::-1] == pytest.approx(
        scores
    )
