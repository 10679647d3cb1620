"""Times tfcurva's ops or TensorFlow's own, each inside a tf.function."""

import json
from collections.abc import Callable

import scatter_cases
import tensorflow as tf
from scatter_cases import JOB

SIZE = JOB["vertices"]


def ours(at: dict[str, tf.Tensor]) -> dict[str, list[Callable]]:
    import tfcurva

    cases = {
        "gather_coo": [lambda x: tfcurva.gather_coo(x, at["sorted"])],
        "gather_csr": [lambda x: tfcurva.gather_csr(x, at["pointer"])],
        "gather_reduce mean": [
            lambda x: tfcurva.gather_reduce(x, at["neighbors"], offsets=at["pointer"], reduce="mean")
        ],
        "scatter_softmax": [lambda x: tfcurva.scatter_softmax(x, at["index"], 0, SIZE)],
    }
    for name in ("sum", "mean", "max"):
        cases[f"scatter {name}"] = [lambda x, r=name: tfcurva.scatter(x, at["index"], 0, None, SIZE, r)]
        cases[f"segment_coo {name}"] = [lambda x, r=name: tfcurva.segment_coo(x, at["sorted"], None, SIZE, r)]
        cases[f"segment_csr {name}"] = [lambda x, r=name: tfcurva.segment_csr(x, at["pointer"], None, r)]
    return cases


def built_in(at: dict[str, tf.Tensor]) -> dict[str, list[Callable]]:
    """The faster of a case's ways counts. TensorFlow has no CSR ops, so there it is given the sorted index for free."""

    def softmax(x: tf.Tensor) -> tf.Tensor:
        peaks = tf.math.unsorted_segment_max(tf.stop_gradient(x), at["index"], SIZE)
        weights = tf.exp(x - tf.gather(peaks, at["index"]))
        return weights / tf.gather(tf.math.unsorted_segment_sum(weights, at["index"], SIZE), at["index"])

    gather = [lambda x: tf.gather(x, at["sorted"])]
    fused = [lambda x: tf.sparse.segment_mean(x, at["neighbors"], at["sorted"], SIZE)]
    cases = {"gather_coo": gather, "gather_csr": gather, "gather_reduce mean": fused, "scatter_softmax": [softmax]}
    for name in ("sum", "mean", "max"):
        unsorted, in_order = getattr(tf.math, f"unsorted_segment_{name}"), getattr(tf.math, f"segment_{name}")
        cases[f"scatter {name}"] = [lambda x, f=unsorted: f(x, at["index"], SIZE)]
        ways = [lambda x, f=in_order: f(x, at["sorted"]), lambda x, f=unsorted: f(x, at["sorted"], SIZE)]
        cases[f"segment_coo {name}"] = cases[f"segment_csr {name}"] = ways
    return cases


def measure(way: Callable, at: dict[str, tf.Tensor], x: tf.Tensor, backward: bool) -> dict[str, float]:
    @tf.function(autograph=False)
    def step(x: tf.Tensor, indices: dict[str, tf.Tensor]) -> tf.Tensor:
        at.update(indices)  # As arguments, so that nothing about them is worked out ahead of the timing.
        if not backward:
            return way(x)
        with tf.GradientTape() as tape:
            tape.watch(x)
            result = way(x)
        return tf.convert_to_tensor(tape.gradient(result, x, result))

    indices = dict(at)
    function = step.get_concrete_function(x, indices)
    at.update(indices)
    return scatter_cases.measure(lambda: function(x, indices))


def main() -> None:
    tf.config.threading.set_intra_op_parallelism_threads(JOB["threads"])
    at = {name: tf.constant(array) for name, array in scatter_cases.indices().items()}
    cases, results = (ours if JOB["side"] == "tfcurva" else built_in)(at), {}
    for width in JOB["widths"]:
        per_vertex, per_edge = (tf.constant(scatter_cases.values(rows, width)) for rows in (SIZE, len(at["index"])))
        for backward in (False, True):
            measured: dict[Callable, dict[str, float]] = {}
            for name, ways in scatter_cases.fitting(cases, width).items():
                for way in set(ways) - set(measured):
                    measured[way] = measure(way, at, per_vertex if name.startswith("gather") else per_edge, backward)
                results[f"{name}/{width}/{backward}"] = min((measured[way] for way in ways), key=lambda m: m["seconds"])
    print(json.dumps(results))


main()
