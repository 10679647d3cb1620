"""node2vec's embeddings (Grover and Leskovec, 2016): python examples/node2vec.py --store=cora"""

from typing import Any

import tensorflow as tf
from absl import app, flags

import tfcurva as g
import tfcurva.tf as gt

STORE = flags.DEFINE_string("store", None, "A store whose ids count from 0.", required=True)
MODEL_DIR = flags.DEFINE_string("model_dir", "runs/node2vec", "The embeddings go to predict_results in it.")
P = flags.DEFINE_float("p", 1.0, "Divides the weight of a step back.")
Q = flags.DEFINE_float("q", 1.0, "Divides the weight of a step outwards.")
EPOCHS = flags.DEFINE_integer("epochs", 10, "Walks from each vertex.")
SEED = flags.DEFINE_integer("seed", 0, "Decides weights and draws.")


def inputs(mode: str, **config: Any) -> tf.data.Dataset:
    if mode == "predict":
        return gt.VertexDataset(repeat=False, shuffle=False, **config).map(lambda ids: {"target": ids[0]})
    pairs = gt.RandomWalkNegTransform([], [], 1, context_size=10, walk_p=P.value, walk_q=Q.value, walk_length=20)
    return gt.dataset_pipeline(gt.VertexDataset, pairs.transform, repeat=False, **config)


def main(_: list[str]) -> None:
    table = {"embedding_size": g.start_service(STORE.value).num_vertices, "embedding_dim": 64}
    trainer = gt.KerasTrainer(gt.VertexEmbedding, model_args=table, seed=SEED.value)
    run = {"model_dir": MODEL_DIR.value, "inputs_fn": inputs, "batch_size": 64}
    trainer.train(**run, num_epochs=EPOCHS.value, learning_rate=0.01)
    trainer.predict(**run)


if __name__ == "__main__":
    app.run(main)
