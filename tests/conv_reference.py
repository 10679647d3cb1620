"""The convolutions' formulas in NumPy, one vertex at a time, on a whole graph's list of edges."""

from typing import NamedTuple

import numpy as np
import scipy.special

SLOPE = 0.2
NORMALIZATION_EPSILON = 1e-3
_STEP = 1e-6


class Edges(NamedTuple):
    """Vertex `targets[e]` has the neighbour `sources[e]`. `rows` has no columns if the edges have no features."""

    targets: np.ndarray
    sources: np.ndarray
    weights: np.ndarray
    relations: np.ndarray
    rows: np.ndarray

    def where(self, chosen):
        return Edges(*(column[chosen] for column in self))

    def mean(self, rows):
        return self.weights @ rows / self.weights.sum() if len(rows) else np.zeros(rows.shape[1])

    def degrees(self, count):
        return np.bincount(self.targets, minlength=count)


def weights_of(layer):
    """By name. Those of an inner layer start with `inner_`."""
    own = {id(weight) for weight in layer._trainable_variables}
    return {("" if id(one) in own else "inner_") + one.name: one for one in layer.trainable_weights}


def values_of(layer):
    return {name: weight.numpy().astype(np.float64) for name, weight in weights_of(layer).items()}


def leaky_relu(values):
    return np.where(values > 0, values, SLOPE * values)


def convolved(layer, rows, edges, values=None):
    """Every vertex's row after the layer, with `values` in place of its weights if given."""
    config, values, degrees = layer.get_config(), values or values_of(layer), edges.degrees(len(rows))
    formula, edges = _FORMULAS[type(layer).__name__], edges.where(edges.weights > 0)
    outputs = [formula(config, values, rows, v, edges.where(edges.targets == v), degrees) for v in range(len(rows))]
    outputs = np.array(outputs) + values["bias"]
    if config["residual"]:
        outputs += rows if rows.shape == outputs.shape else rows @ values["residual_kernel"]
    if config["normalization"]:
        centred = outputs - outputs.mean(axis=1, keepdims=True)
        outputs = centred / np.sqrt(outputs.var(axis=1, keepdims=True) + NORMALIZATION_EPSILON)
        outputs = outputs * values["inner_gamma"] + values["inner_beta"]
    return {"relu": np.maximum(outputs, 0), "linear": outputs}[config["activation"]]


def slope_along(function, point, direction):
    """The derivative of a function of several arrays, by central differences in float64."""
    ahead, behind = (
        function(*(np.float64(one) + step * np.float64(way) for one, way in zip(point, direction, strict=True)))
        for step in (_STEP, -_STEP)
    )
    return (ahead - behind) / (2 * _STEP)


def _of_edge_rows(values, pooled):
    return pooled @ values["edge_kernel"] if len(pooled) else 0


def _rowwise(config, values, rows, vertex, edges, degrees):
    return rows[vertex] @ values["kernel"]


def _sage(config, values, rows, vertex, edges, degrees):
    neighbours, aggregator = rows[edges.sources], config["aggregator"]
    if aggregator.endswith("pool"):
        neighbours = np.maximum(neighbours @ values["inner_kernel"] + values["inner_bias"], 0)
    pooled = neighbours.max(axis=0, initial=0) if aggregator == "maxpool" else edges.mean(neighbours)
    joined = np.concatenate([rows[vertex], pooled])
    if aggregator == "gcn":
        joined = (rows[vertex] + len(neighbours) * pooled) / (len(neighbours) + 1)
    return joined @ values["kernel"] + _of_edge_rows(values, edges.mean(edges.rows))


def _gcn(config, values, rows, vertex, edges, degrees):
    scaled = rows[edges.sources] / np.sqrt((degrees[edges.sources, None] + 1) * (degrees[vertex] + 1))
    total = rows[vertex] / (degrees[vertex] + 1) + degrees[vertex] * edges.mean(scaled)
    return total @ values["kernel"] + _of_edge_rows(values, edges.mean(edges.rows))


def _attention(config, values, rows, vertex, edges, degrees):
    def by_head(flat):
        return flat.reshape(-1, *values["attention"].shape)

    # The vertex's own loop comes first.
    messages = by_head(rows[[vertex, *edges.sources]] @ values["kernel"])
    edge_rows = np.vstack([np.zeros(edges.rows.shape[1]), edges.rows])
    priors = np.array([1, *(edges.weights / edges.weights.sum() * len(edges.weights))])
    if "target_kernel" in values:
        scores = (values["attention"] * leaky_relu(messages + by_head(rows[vertex] @ values["target_kernel"]))).sum(2)
    else:
        scores = leaky_relu((messages * values["attention"] + messages[0] * values["target_attention"]).sum(2))
    if edge_rows.size:
        scores = scores + edge_rows @ values["edge_attention"]
    attention = scipy.special.softmax(scores + np.log(priors)[:, None], axis=0)
    heads = (attention[..., None] * messages).sum(axis=0)
    joined = heads.reshape(-1) if heads.size == config["units"] else heads.mean(axis=0)
    return joined + _of_edge_rows(values, attention.mean(axis=1) @ edge_rows)


def _relational(config, values, rows, vertex, edges, degrees):
    total = rows[vertex] @ values["kernel"]
    for relation in set(edges.relations):
        chosen = edges.where(edges.relations == relation)
        total = total + chosen.mean(rows[chosen.sources]) @ values[f"relation_kernel_{relation}"]
        total = total + _of_edge_rows(values, chosen.mean(chosen.rows))
    return total


_FORMULAS = {
    "RowwiseConv": _rowwise,
    "SAGEConv": _sage,
    "GCNConv": _gcn,
    "GATConv": _attention,
    "GATv2Conv": _attention,
    "RelationalConv": _relational,
}
