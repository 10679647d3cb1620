"""LINE's embeddings (Tang and colleagues, 2015): python examples/line.py --store=cora"""

import tensorflow as tf
from absl import app, flags

import tfcurva as g
import tfcurva.tf as gt

STORE = flags.DEFINE_string("store", None, "A store whose ids count from 0.", required=True)
MODEL_DIR = flags.DEFINE_string("model_dir", "runs/line", "The embeddings go to predict_results in it.")
ORDER = flags.DEFINE_integer("order", 2, "1 draws neighbours together, and 2 those that share neighbours.", 1, 2)
EPOCHS = flags.DEFINE_integer("epochs", 10, "Each draws as many edges as the graph has.")


class Edges(g.BaseInputs):
    def train_data(self) -> tf.data.Dataset:
        return gt.dataset_pipeline(gt.EdgeDataset, gt.EdgeNegTransform(**self.config).transform, **self.config)

    def evaluate_data(self) -> tf.data.Dataset:
        transform = gt.NeighborNegTransform(**self.config).transform
        return gt.dataset_pipeline(gt.VertexDataset, transform, repeat=False, **self.config)

    def predict_data(self) -> tf.data.Dataset:
        return gt.VertexDataset(repeat=False, shuffle=False, **self.config).map(lambda ids: {"target": ids[0]})


def main(_: list[str]) -> None:
    graph = g.start_service(STORE.value)
    table = {"embedding_size": graph.num_vertices, "embedding_dim": 64, "shared_embeddings": ORDER.value == 1}
    edges = Edges({"vertex_type": [], "edge_types": [], "negative_num": 5})
    trainer = gt.EstimatorTrainer(gt.VertexEmbedding, edges, model_args=table, seed=0)
    run = {"model_dir": MODEL_DIR.value, "batch_size": 512}
    scores = trainer.train(**run, max_id=graph.num_edges, num_epochs=EPOCHS.value, learning_rate=0.01)
    trainer.predict(**run)
    print("mean reciprocal rank:", (scores or trainer.evaluate(**run))["mrr"])


if __name__ == "__main__":
    app.run(main)
