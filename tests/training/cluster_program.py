"""One task of a cluster: python cluster_program.py STRATEGY STORE MODEL_DIR [KILL_AT_STEP]

It writes the vertices that it trained on in each epoch, its scores and its weights to `task-N.json`.
"""

import json
import os
import signal
import sys
from pathlib import Path

import keras
import tensorflow as tf

import tfcurva

strategy, store, model_dir, *kill_at = sys.argv[1:]
if strategy == "mirrored":
    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
    )


class Counting(tfcurva.Supervised):
    def __init__(self):
        super().__init__(keras.losses.CategoricalCrossentropy(from_logits=True))
        self.sage = tfcurva.GraphSAGE(4, [4, 3], 16)
        self.offsets = tfcurva.PartitionedEmbedding(2000, 4, num_of_ps=3, embeddings_initializer="zeros")
        self.offsets.build()
        self.seen = keras.metrics.Sum("seen")
        self._own_metrics["seen"] = self.seen

    def encoder(self, features):
        return self.sage(features) + 0.01 * self.offsets(features["batch_ids"])

    def loss_and_metrics(self, labels, logits):
        self.seen.update_state(tf.reduce_sum(labels))
        self._own_metrics["categorical_accuracy"].update_state(labels, logits)
        return {"loss": tf.reduce_sum(tf.nn.softmax_cross_entropy_with_logits(labels, logits)) / 60}


def inputs(mode, **config):
    transform = tfcurva.MultiHopFeatureLabelTransform([[0], [0]], [4, 3], "label", 4, False, "feature", layout="blocks")
    split = "test" if mode == "evaluate" else "train"
    batches = tfcurva.dataset_pipeline(tfcurva.VertexDataset, transform.transform, split=split, repeat=False, **config)
    return (
        batches.map(lambda blocks, _: {"features": blocks, "target": blocks["batch_ids"]})
        if mode == "predict"
        else batches
    )


class Kill(keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs=None):
        if self.model.optimizer.iterations.numpy() == int(kill_at[0]) and '"index": 1' in os.environ["TF_CONFIG"]:
            os.kill(os.getpid(), signal.SIGKILL)


tfcurva.start_service(store)
trainer = tfcurva.KerasTrainer(Counting, distribution_strategy=strategy, seed=0, worker_timeout=30 if kill_at else 120)
history = keras.callbacks.History()
run = {"model_dir": model_dir, "inputs_fn": inputs, "batch_size": 60, "learning_rate": 0.03, "train_verbose": 0}
trainer.train(**run, num_epochs=5, save_checkpoint_steps=3, callbacks=[history] + [Kill()] * len(kill_at))
scores, (predicted, task) = trainer.evaluate(**run), trainer.predict(**run)
report = {"seen": history.history["seen"], "scores": scores, "share": predicted["ids"].tolist()}
report["weights"] = [weight.tolist() for weight in trainer.model.get_weights()]
report["shards"] = [int(shard.shape[0]) for shard in trainer.model.offsets.shards]
Path(model_dir, f"task-{task}.json").write_text(json.dumps(report))
