"""From tables to a model: python examples/rewire_pack_train.py --edges=edges.csv --nodes=nodes.csv --out=shop"""

from pathlib import Path

from absl import app, flags

import tfcurva

EDGES = flags.DEFINE_string("edges", None, "A table of src and dst.", required=True)
NODES = flags.DEFINE_string("nodes", None, "A table of id, features, label and split.", required=True)
OUT = flags.DEFINE_string("out", None, "Receives a store for each stage, the plot and the model.", required=True)
LOOPS = flags.DEFINE_integer("loops", 100, "The edges to add.")
MAX_DEGREE = flags.DEFINE_integer("max_degree", None, "A cap on each vertex's neighbours.")
MEMORY = flags.DEFINE_string("memory", None, "The most memory for each stage, such as 2GiB.")
EPOCHS = flags.DEFINE_integer("epochs", None, "Passes over the training vertices.")


def main(_: list[str]) -> None:
    out, memory = Path(OUT.value), MEMORY.value
    tfcurva.import_graph(out / "imported", edges=EDGES.value, nodes=NODES.value, undirected=True, memory=memory)
    settings = {"loops": LOOPS.value, "max_degree": MAX_DEGREE.value, "plot": out / "rewiring.png"}
    edits = tfcurva.rewire(out / "imported", out / "rewired", **settings, memory=memory)
    print("edges added:", edits["edges_added"], "and removed:", edits["edges_removed"])
    tfcurva.pack(out / "rewired", out / "packed", memory=memory)
    results = tfcurva.train(tfcurva.open_graph(out / "packed", memory), epochs=EPOCHS.value, model_dir=out / "model")
    print("test accuracy:", results["test_accuracy"])


if __name__ == "__main__":
    app.run(main)
