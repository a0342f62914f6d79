import numpy as np
import pytest
from scipy import ndimage

from sim_env.evaluation.disturbances import bar_columns, disturb, occlude
from sim_env.evaluation.folds import assign_folds
from sim_env.evaluation.scores import Answers
from sim_env.evaluation.settings import BASELINE_METHODS, Condition, EvaluationSettings
from spinspace.baselines import BASELINES


@pytest.mark.parametrize("width", [68, 160, 900])
def test_six_bars_cover_the_share_of_columns_and_fall_anywhere(width):
    rng = np.random.default_rng(0)
    draws = np.array([bar_columns(width, 0.6, rng) for _ in range(400)])
    assert (draws.sum(axis=1) == round(0.6 * width)).all()
    assert ((draws & ~np.roll(draws, 1, axis=1)).sum(axis=1) == 6).all()
    assert draws.mean(axis=0) == pytest.approx(0.6, abs=0.1)
    for share in (0, 0.01, 0.99, 1):
        assert bar_columns(width, share, rng).sum() == round(share * width)


@pytest.mark.parametrize("shape", [(40, 160, 3), (96, 900), (64, 8)])
def test_bars_replace_whole_columns_with_a_picture(shape):
    image = np.zeros(shape, np.uint8)
    covered = occlude(image, 0.5, np.random.default_rng(0))
    changed = covered.reshape(*shape[:2], -1).any(axis=2)
    assert changed.any(axis=0).mean() == 0.5
    assert changed[:, changed.any(axis=0)].mean() > 0.97
    assert covered[changed].std() > 15
    assert not image.any()


def test_noise_and_brightness_are_as_stated():
    image, rng = np.full((40, 160), 100, np.uint8), np.random.default_rng(0)
    assert disturb(image, Condition(noise=10), rng).std() == pytest.approx(10, rel=0.05)
    assert [disturb(image, Condition(brightness=b), rng).max() for b in (0.5, 1, 3)] == [50, 100, 255]


def test_scores_of_known_errors():
    truth, poses = np.zeros((4, 3)), np.array([[0.03, 0.04, 0], [0, 0.2, 0], [0.6, 0, 0], [3, 4, 0]])
    truth[0, 2], poses[0, 2] = np.radians((179, -177))
    covariances = np.tile(np.diag([0.25**2, 0.08**2, 1]), (4, 1, 1))
    scores = Answers(truth, poses, covariances, np.array([0.95, 0.5, 0.91, 0.9]), np.ones(4)).scores()
    assert scores["mean_error_m"] == pytest.approx(5.85 / 4)
    assert scores["median_error_m"] == pytest.approx(0.4)
    assert scores["mean_heading_error_deg"] == pytest.approx(1)
    # The second is 2.5 deviations off and the third 2.4, on either side of the ellipse's 2.448.
    assert scores["ellipse_coverage"] == 0.5
    assert scores["confidently_wrong"] == 0.25
    assert scores["confident_when_right"] == 0.5


def test_a_calibrated_estimator_has_95_percent_coverage():
    covariance, count = np.array([[4, 1.5, 0], [1.5, 1, 0], [0, 0, 1]]) * 1e-3, 20_000
    poses = np.random.default_rng(0).multivariate_normal(np.zeros(3), covariance, count)
    answers = Answers(np.zeros_like(poses), poses, np.tile(covariance, (count, 1, 1)), *np.ones((2, count)))
    assert answers.scores()["ellipse_coverage"] == pytest.approx(0.95, abs=0.005)


@pytest.mark.parametrize("spacing", [0.3, 0.5, 2])
def test_held_out_places_of_any_grid_keep_their_eight_neighbours(spacing):
    rng, cells = np.random.default_rng(0), np.argwhere(np.ones((11, 9)))
    visits = np.repeat(cells, 2, axis=0)
    xy = visits * spacing + rng.uniform(-9, 9, 2) + rng.normal(0, 0.012, visits.shape)
    folds, cell = assign_folds(xy)
    assert cell == pytest.approx(spacing, rel=0.02)
    assert np.array_equal(folds[::2], folds[1::2])
    for fold in range(5):
        held_out = (folds[::2] == fold).reshape(11, 9)
        assert ndimage.label(held_out, np.ones((3, 3)))[1] == held_out.sum() > 15


def test_folds_of_a_line_and_of_scattered_places_are_even():
    line = np.outer(np.arange(100), (0.2, 0.05))
    for xy in (line, np.random.default_rng(0).uniform(0, 8, (300, 2))):
        assert np.bincount(assign_folds(xy)[0], minlength=5).min() > len(xy) / 10
    with pytest.raises(ValueError, match="at least 5 different places, not 1"):
        assign_folds(np.zeros((20, 2)))
    with pytest.raises(ValueError, match="one fold"):
        assign_folds(line, cell=100)


@pytest.mark.real_data
def test_the_published_cyberzoo_folds_are_found_unaided(real_data):
    xy = np.loadtxt(real_data / "photos/cyberzoo/poses.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    i, j = np.round(xy / 0.5).T
    for cell in (None, 0.5):
        assert np.array_equal(assign_folds(xy, cell)[0], (i - 2 * j) % 5)


def test_every_baseline_can_be_asked_for():
    assert EvaluationSettings(methods=tuple(BASELINES)).methods == BASELINE_METHODS
