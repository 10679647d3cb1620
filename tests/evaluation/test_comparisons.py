"""Mixtures, calibration, the bootstrap, the own past and the trees, each against a plain reference."""

import numpy as np
import pytest
import scipy.special
from sklearn import metrics
from support import write_parquet

import tfcurva
from tfcurva.evaluation.comparison import Comparison, Gain
from tfcurva.evaluation.mixtures import best_mixture
from tfcurva.evaluation.own_past import own_past
from tfcurva.evaluation.tallies import Errors
from tfcurva.evaluation.verdicts import Rival, verdict_on_graph, verdict_on_rivals
from tfcurva.tasks.targets import Classes, Flags, Numbers

AHEAD, CLOSE, BEHIND = Gain(0.1, 0.05, 0.15), Gain(0.1, -0.05, 0.25), Gain(-0.1, -0.15, -0.05)


def drawn_classes(logits, random):
    return np.eye(logits.shape[1], dtype=np.float32)[(logits + random.gumbel(size=logits.shape)).argmax(axis=1)]


def test_calibration_undoes_a_scale_and_a_shift():
    random = np.random.default_rng(0)
    logits = random.normal(size=(20_000, 3)) + np.array([2, 0, -2])
    flags = np.float32(random.random(logits.shape) < scipy.special.expit(logits))
    flags[::3, 0] = np.nan
    for target, labels in ((Classes(3), drawn_classes(logits, random)), (Flags(3), flags)):
        outputs = np.float32(0.4 * logits + np.array([0, 0.5, 1]))
        found = best_mixture(target, labels, {"only": outputs}).outputs(lambda _: outputs)  # noqa: B023
        np.testing.assert_allclose(target.predictions(found), target.predictions(logits), atol=0.04)


def test_class_weights_are_not_calibrated_away():
    labels, outputs = np.eye(2, dtype=np.float32)[[0] * 99 + [1]], np.zeros((100, 2), np.float32)
    assert not best_mixture(Classes(2, loss_weights=[1, 9]), labels, {"only": outputs}).shift.any()


def test_a_mixture_averages_independent_errors_and_leaves_out_a_poor_candidate():
    labels, first, second, third = np.random.default_rng(0).normal(size=(4, 2000, 1)).astype(np.float32)
    outputs = {"a": labels + first, "b": labels + second, "poor": 5 * third}
    assert best_mixture(Numbers(), labels, outputs, favourite="poor").scales == {"a": 0.5, "b": 0.5}
    alike = {"a": labels + first, "b": labels + first * 0.9999 + 0.01 * second}
    assert [
        list(best_mixture(Numbers(), labels[:50], {k: v[:50] for k, v in alike.items()}, name).scales) for name in "ab"
    ] == [["a"], ["b"]]


def test_the_resampled_scores_are_those_of_scikit_learn_on_whole_vertices():
    random = np.random.default_rng(0)
    logits, vertices = random.normal(size=(200, 3)).round(1), random.integers(60, size=200)
    classes, flags = drawn_classes(logits, random), np.float32(logits + random.normal(size=(200, 3)) > 0)
    truth, guesses = classes.argmax(axis=1), logits.argmax(axis=1)
    references = {
        "accuracy": (classes, lambda weights: metrics.accuracy_score(truth, guesses, sample_weight=weights)),
        "f1": (classes, lambda weights: metrics.f1_score(truth, guesses, average="macro", sample_weight=weights)),
        "roc_auc": (flags, lambda weights: metrics.roc_auc_score(flags, logits, sample_weight=weights)),
        "rmse": (flags, lambda weights: metrics.root_mean_squared_error(flags, logits, sample_weight=weights)),
    }
    for score, (labels, reference) in references.items():
        comparison = Comparison(score, labels, vertices)
        weights = comparison._counts[0][np.unique(vertices, return_inverse=True)[1]]
        np.testing.assert_allclose(comparison.resampled(logits)[:2], [reference(None), reference(weights)], rtol=1e-6)


def test_an_interval_holds_a_true_gain_of_0_about_as_often_as_it_says_though_rows_repeat():
    def claims(seed):
        labels, first, second = np.repeat(np.random.default_rng(seed).normal(size=(3, 60, 1)), 5, axis=1)
        comparison = Comparison("rmse", labels, np.repeat(np.arange(60), 5))
        gain = comparison.gain(comparison.resampled(first), comparison.resampled(second))
        return gain.low > 0 or gain.high < 0

    assert 1 <= sum(map(claims, range(100))) <= 12


def test_regression_scores_are_those_of_scikit_learn():
    labels, errors = np.random.default_rng(0).normal(size=(2, 300, 2)) * [1, 50] + [[[1e6, 0]], [[0, 0]]]
    tally = Errors()
    for rows in np.array_split(np.arange(300), 3):
        tally.add(labels[rows], (labels + errors / 2)[rows])
    scorers = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
    assert tally.scores() == pytest.approx({name: one(labels, labels + errors / 2) for name, one in scorers.items()})


def test_the_own_past_has_the_labels_whose_horizon_has_ended(tmp_path):
    random, day = np.random.default_rng(0), np.timedelta64(1, "D")
    ids, days, labels = random.integers(8, size=200), np.sort(random.integers(30, size=200)), random.normal(size=200)
    times = (np.datetime64("2024-01-01T12:00") + days * day).astype("datetime64[us]")
    edges = write_parquet(tmp_path / "e.parquet", src=range(8), dst=range(8), time=times[:8] - day)
    tfcurva.import_graph(tmp_path / "store", edges=edges, time_column="time")
    file = write_parquet(tmp_path / "l.parquet", id=ids, time=times, label=labels, split=["train"] * 200)
    view = tfcurva.with_labels(tmp_path / "store", file)
    sums, counts = own_past(view, ids[::3, None], times[::3].astype(np.int64), horizon=2 * 86_400 * 10**6)
    is_known = (ids[::3, None] == ids) & (days + 2 <= days[::3, None])
    np.testing.assert_array_equal(counts[:, 0], is_known.sum(axis=1))
    np.testing.assert_allclose(sums[:, 0], is_known @ labels, atol=1e-5)


def test_a_baseline_that_was_cut_short_can_win_but_is_never_said_to_be_beaten():
    rivals = {"constant": Rival(AHEAD, False), "own_past": Rival(CLOSE, False), "boosting": Rival(AHEAD, True)}
    assert verdict_on_rivals("f1", rivals) == (
        None,
        "The model beats a constant. Against each id's own past, it is too close to tell. "
        "It is ahead of gradient boosting, but that was cut short, so it is no verdict.",
    )
    assert verdict_on_rivals("f1", rivals | {"boosting": Rival(BEHIND, True)})[0].startswith("A baseline wins.")
    verdicts = {
        "The graph helped": Rival(AHEAD, False),
        "no verdict on the graph": Rival(AHEAD, True),
        "too close to tell": Rival(CLOSE, False),
        "did harm": Rival(BEHIND, True),
    }
    for words, no_graph in verdicts.items():
        assert words in verdict_on_graph("f1", no_graph, rivals, is_left_out=False)
