import json

import keras
import numpy as np
import pytest
from user_models import CONFIG, PREDICTED, Classifier, Papers

import tfcurva as g
import tfcurva.tf as gt


def make_trainer():
    return gt.Trainer(Classifier, Papers(dict(CONFIG)), model_args={"fanouts": [4, 3], "classes": 4}, seed=0)


@pytest.fixture
def run(learnable_store, tmp_path):
    g.start_service(learnable_store)
    return {"model_dir": tmp_path, "batch_size": 64, "batch_num": 10, "learning_rate": 0.02, "train_verbose": 0}


def accuracy_again(features, predictions):
    metric = keras.metrics.CategoricalAccuracy()
    metric.update_state(features["labels"], predictions["logits"])
    return {"again": metric}


def test_it_trains_to_a_global_step_evaluating_and_exporting_on_the_way(run, tmp_path):
    run |= {"eval_exporters": gt.BestCheckpointsExporter(max_to_keep=2), "eval_throttle_secs": 0}
    last = make_trainer().train_and_evaluate(**run, num_epochs=3)
    assert last["global_step"] == 30 and last["categorical_accuracy"] > 0.8
    best = json.loads((tmp_path / "export" / "best_checkpoints" / "results.json").read_text())
    assert [entry["checkpoint"] for entry in best] == ["ckpt-30", "ckpt-20"]
    assert list(tmp_path.glob("events.*")) and list(tmp_path.glob("eval/events.*"))

    trainer = make_trainer()
    assert trainer.train(**run, num_epochs=3) is None  # It is finished.
    again = trainer.evaluate(**run, custom_metric_fn=accuracy_again)
    assert again == pytest.approx({**last, "again": last["categorical_accuracy"]})
    assert trainer.evaluate(**run, checkpoint_path=tmp_path / "ckpt-20")["loss"] == pytest.approx(best[1]["loss"])
    assert trainer.train(**run, num_epochs=4)["global_step"] == int(trainer.model.optimizer.iterations) == 40
    examples, task = trainer.predict(**run)
    assert ([example["ids"] for example in examples], examples[0]["embeddings"].shape, task) == (PREDICTED, (4,), 0)


def test_an_evaluator_task_scores_the_last_checkpoint_and_trains_nothing(run, monkeypatch):
    cluster = {"chief": ["localhost:1"], "evaluator": ["localhost:2"]}
    results, trainers = [], []
    for role in cluster:
        monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": {"type": role, "index": 0}}))
        trainers.append(make_trainer())
        results.append(trainers[-1].train(**run))
    assert results[0] is None and results[1]["global_step"] == 10
    np.testing.assert_equal(*(trainer.model.get_weights() for trainer in trainers))


def test_hooks_point_to_callbacks(run):
    with pytest.raises(ValueError, match="`callbacks`"):
        make_trainer().train(**run, hooks=[object()])
