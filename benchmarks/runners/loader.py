"""Times `numpy_batches` alone, which is what bounds a GPU."""

from protocol import JOB, Clock, by_epoch

import tfcurva


def main() -> None:
    clock, marks = Clock(lambda: None), []
    graph = tfcurva.open_graph(JOB["store"], JOB["memory"])
    batches = tfcurva.numpy_batches(graph, split="train", fanouts=JOB["fanouts"], batch_size=JOB["batch_size"])
    for _ in range(JOB["epochs"]):
        for _ in batches:
            clock.count_step()
        marks.append({**graph.stats(), **clock.read()})
    clock.report(by_epoch(marks), lambda *_: 0.0)


main()
