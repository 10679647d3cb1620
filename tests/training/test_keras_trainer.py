import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf
from user_models import CONFIG, PREDICTED, Classifier, Papers, batches

import tfcurva as g
import tfcurva.tf as gt

SETTINGS = {"batch_size": 64, "batch_num": 10, "learning_rate": 0.02, "train_verbose": 0}


def make_trainer(classes=4):
    return gt.KerasTrainer(Classifier, Papers(dict(CONFIG)), model_args={"fanouts": [4, 3], "classes": classes}, seed=0)


@pytest.fixture
def run(learnable_store, tmp_path):
    g.start_service(learnable_store)
    return {"model_dir": tmp_path, **SETTINGS}


@pytest.fixture(scope="module")
def two_epochs(learnable_store, tmp_path_factory):
    """The folder and the weights of a finished run."""
    g.start_service(learnable_store)
    folder, trainer = tmp_path_factory.mktemp("trained"), make_trainer()
    trainer.train(model_dir=folder, **SETTINGS, num_epochs=2)
    return folder, trainer.model.get_weights()


def checkpoints(folder):
    return sorted(path.stem for path in folder.glob("ckpt-*.json"))


def test_a_galileo_program_trains_and_another_trainer_evaluates_and_predicts(run, tmp_path):
    trainer = make_trainer()
    assert trainer.train(**run, num_epochs=5, save_checkpoint_epochs=2, keep_checkpoint_max=2, unknown=1) is None
    assert checkpoints(tmp_path) == ["ckpt-0004", "ckpt-0005"]
    assert tf.train.latest_checkpoint(str(tmp_path)).endswith("ckpt-0005")
    assert list(tmp_path.glob("summary/**/events.*"))
    loss, accuracy = trainer.evaluate(**run)
    assert accuracy > 0.85
    assert make_trainer().evaluate(**run) == pytest.approx([loss, accuracy])
    assert trainer.evaluate(**run, checkpoint_path=tmp_path / "ckpt-0004")[0] != pytest.approx(loss)

    arrays, task = make_trainer().predict(**{**run, "batch_size": 2})
    assert (arrays["ids"].tolist(), arrays["embeddings"].shape, task) == (PREDICTED, (3, 4), 0)
    np.testing.assert_array_equal(np.load(tmp_path / "predict_results" / "embedding_0.npy"), arrays["embeddings"])
    assert np.load(tmp_path / "predict_results" / "ids_0.npy").tolist() == PREDICTED


def test_training_goes_on_from_the_latest_checkpoint(run, two_epochs, tmp_path):
    shutil.copytree(two_epochs[0], tmp_path, dirs_exist_ok=True)
    second = make_trainer()
    second.train(**{**run, "batch_num": None, "learning_rate": 0.5}, max_id=130)
    assert checkpoints(tmp_path) == ["ckpt-0001", "ckpt-0002", "ckpt-0003"]
    assert (int(second.model.optimizer.iterations), float(second.model.optimizer.learning_rate)) == (23, 0.5)

    other = gt.KerasTrainer(g.GraphSAGE(4, [4, 3], hidden=5), Papers(dict(CONFIG)))
    with pytest.raises(ValueError, match="ckpt-0003 is of another model"):
        other.evaluate(**run)


def test_the_same_seed_gives_the_same_weights(run, two_epochs, tmp_path):
    trainer = make_trainer()
    trainer.train(**run, num_epochs=2, save_checkpoint_epochs=0)
    np.testing.assert_equal(trainer.model.get_weights(), two_epochs[1])
    assert not checkpoints(tmp_path)


def test_what_would_hang_or_mislead_is_refused(run):
    with pytest.raises(ValueError, match="no checkpoint"):
        make_trainer().evaluate(**run)
    with pytest.raises(ValueError, match="repeat=False"):
        make_trainer().train(**{**run, "batch_num": None})
    with pytest.raises(ValueError, match="Unknown optimizer 'lion'"):
        make_trainer().train(**run, optimizer="lion")


def test_the_ready_model_trains_from_inputs_fn_one_pass_an_epoch(learnable_store, tmp_path):
    trainer = gt.KerasTrainer(g.GraphSAGE(4, [4, 3]))
    run = {"model_dir": tmp_path, "inputs_fn": lambda mode, **_: batches(learnable_store, "blocks")}
    trainer.train(**run, num_epochs=4, learning_rate=0.02, train_verbose=2)
    assert int(trainer.model.optimizer.iterations) == 4 * 7
    assert trainer.evaluate(**run)[1] > 0.85
    assert sorted(trainer.predict(**run)[0]["ids"]) == sorted(g.open_graph(learnable_store).split("train"))


class OwnLoss(keras.Model):
    def __init__(self):
        super().__init__()
        self.scale = self.add_weight((), "ones")
        self.dropout = keras.layers.Dropout(0.999999)

    def call(self, inputs):
        loss = self.scale * tf.reduce_mean(inputs["x"])
        self.add_loss(loss)
        self.add_loss(10 * self.scale)
        return {"loss": loss, "logits": inputs["x"], "kept": tf.reduce_mean(self.dropout(inputs["x"]))}


@pytest.mark.parametrize("use_eager", [False, True])
def test_any_model_that_returns_a_loss_trains_with_that_loss_counted_once(tmp_path, use_eager):
    trainer, history = gt.KerasTrainer(OwnLoss, seed=0, use_eager=use_eager), keras.callbacks.History()
    data = tf.data.Dataset.from_tensor_slices({"x": [1.0, 1.0, 4.0]}).batch(2)
    run = {"model_dir": tmp_path, "inputs_fn": lambda **_: data, "optimizer": "sgd", "learning_rate": 0.01}
    trainer.train(**run, batch_num=3, callbacks=[history])  # The third step starts the dataset again.
    scale = 1 - 0.01 * (11 + 14 + 11)
    assert history.history["kept"] == [0]
    assert trainer.evaluate(**run) == pytest.approx([12 * scale, 2])


def test_a_nan_loss_stops_training_and_is_not_saved(tmp_path):
    data = tf.data.Dataset.from_tensors({"x": [np.float32("nan")]})
    gt.KerasTrainer(OwnLoss).train(model_dir=tmp_path, inputs_fn=lambda **_: data, num_epochs=3)
    assert not checkpoints(tmp_path)


def test_one_embedding_keeps_its_row_axis(tmp_path):
    g.save_embedding([[7]], np.ones((1, 1, 4)), tmp_path / "new", worker_id=2)
    assert (np.load(tmp_path / "new" / "ids_2.npy").shape, np.load(tmp_path / "new" / "embedding_2.npy").shape) == (
        (1,),
        (1, 4),
    )


class Interrupt(keras.callbacks.Callback):
    def __init__(self, steps):
        super().__init__()
        self.steps = steps

    def on_train_batch_end(self, batch, logs=None):
        self.steps -= 1
        if self.steps == 0:
            raise KeyboardInterrupt


def test_an_interrupted_run_is_finished_exactly_though_nothing_was_given_a_seed(run, tmp_path):
    def unseeded():
        return gt.KerasTrainer(Classifier, Papers(dict(CONFIG)), model_args={"fanouts": [4, 3], "classes": 4})

    run |= {"num_epochs": 3, "save_checkpoint_steps": 4, "early_stop_patience": 5, "keep_checkpoint_max": 99}
    whole, resumed = unseeded(), unseeded()
    keras.utils.set_random_seed(1)
    whole.train(**{**run, "model_dir": tmp_path / "whole"})
    (tmp_path / "cut").mkdir()
    for file in (tmp_path / "whole").glob("ckpt-0001-6.*"):
        shutil.copy(file, tmp_path / "cut")
    with pytest.raises(KeyboardInterrupt):
        unseeded().train(**{**run, "model_dir": tmp_path / "cut"}, callbacks=[Interrupt(7)])
    resumed.train(**{**run, "model_dir": tmp_path / "cut", "num_epochs": 1})
    np.testing.assert_equal(resumed.model.get_weights(), whole.model.get_weights())
    assert int(resumed.model.optimizer.iterations) == 30


def test_another_graph_needs_a_warm_start(run, tmp_path):
    trainer = make_trainer()
    trainer.train(**run)
    g.generate(tmp_path / "other", vertices=300, dim=16, classes=4)
    g.start_service(tmp_path / "other")
    with pytest.raises(ValueError, match="another graph"):
        trainer.train(**run)
    trainer.train(**run, warm_start=True)
    assert int(trainer.model.optimizer.iterations) == 20
