"""Times tfcurva's sampling of the past, one call at a time. The seeds are numbers of rows of labels."""

import numpy as np
import pyarrow.parquet
import tensorflow as tf
from sampling_common import FANOUTS, JOB, time_cases

import tfcurva
from tfcurva.batching.block_specs import BlockSpecs
from tfcurva.batching.inputs import Inputs, Table, TimeRule
from tfcurva.batching.pairs import around_rows
from tfcurva.ops.sampling import sample_batch

graph = tfcurva.with_labels(tfcurva.open_graph(JOB["store"]), JOB["labels"], horizon=0)
rows = pyarrow.parquet.read_table(JOB["labels"])
np.savez(f"{JOB['labels']}.npz", ids=rows["id"], times=rows["time"])  # The peer has no pyarrow.


def sampler(draws: str) -> tf.types.experimental.PolymorphicFunction:
    inputs = Inputs([Table("vertex")], [Table("edge")], by_weight=False, time=TimeRule(draws, has_totals=False))
    spec = around_rows(BlockSpecs(graph, inputs).bind(FANOUTS))
    return tf.function(lambda seeds: sample_batch(spec, seeds, None))


time_cases({f"two hops of {draws} neighbours": sampler(draws) for draws in ("uniform", "latest")}, tf.constant)
