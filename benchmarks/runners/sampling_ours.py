"""Times tfcurva's sampling ops, one call at a time."""

import tensorflow as tf
from sampling_common import FANOUTS, JOB, WALK_STEPS, P, Q, time_cases

import tfcurva

tfcurva.start_service(JOB["store"])
walk, steps = tfcurva.ops.sample_seq_by_random_walk, [[0]] * WALK_STEPS
cases = {
    "two hops of neighbours": tfcurva.MultiHopNeighborTransform([[0], [0]], FANOUTS, layout="blocks").transform,
    "uniform walks": lambda seeds: walk(seeds, steps, 1),
    "node2vec walks": lambda seeds: walk(seeds, steps, 1, P, Q),
}
time_cases({name: tf.function(call) for name, call in cases.items()}, tf.constant)
