import numpy as np
from matplotlib.image import imread

from tfcurva.training.curves import draw_curves


def test_a_panel_shows_nothing_of_the_one_before_it(tmp_path):
    pictures = []
    for scale in (1.0, -50.0):
        history = [{"epoch": epoch, "loss": scale / epoch, "valid_accuracy": epoch / 10} for epoch in range(1, 6)]
        draw_curves(history, tmp_path / "curves.png", best_epoch=3)
        pictures.append(np.hsplit(imread(tmp_path / "curves.png"), [360]))
    (first_loss, first_accuracy), (second_loss, second_accuracy) = pictures
    assert not np.array_equal(first_loss, second_loss)
    np.testing.assert_array_equal(first_accuracy, second_accuracy)
    assert first_accuracy.min() < 0.5  # It is not blank.
