"""`dataset_pipeline`: a source, sharded and batched, then transformed in the background."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfcurva.batching.seeds import PipelineOptions
from tfcurva.datasets.data_service import from_service
from tfcurva.datasets.keywords import checks_spelling
from tfcurva.datasets.nodes import batch_dataset, find_behind, keep_epochs
from tfcurva.datasets.read_plan import ReadPlan, read_plan_of
from tfcurva.datasets.settings import ORDER_KEYS, Shard, ShardedDataset, check_replays, choose_seed, epoch_keys
from tfcurva.datasets.sources import BatchedSource
from tfcurva.errors import InputError, check_integer
from tfcurva.notices import warn_once
from tfcurva.ops.keys import key_scope
from tfcurva.ops.sampling import as_id_tensor

# The engine cannot see what a user's function holds, so it gets a short queue, not one that grows.
_OWN_FUNCTION_BATCHES = 2


@checks_spelling("split", "graph", *ORDER_KEYS)
def dataset_pipeline(
    base_dataset_fun: Callable[..., tf.data.Dataset], transform: Callable | None = None, **kwargs: Any
) -> tf.data.Dataset:
    """Builds a dataset of batches, in an order that never depends on threads.

    Args:
        base_dataset_fun: A source such as `VertexDataset`. It is called with all of `kwargs`.
        transform: Maps a batch of seeds to a batch. The `transform` method of a multi-hop class runs wholly in
            the engine, within the graph's `memory`. Any other function is mapped as written.
        **kwargs: For the source, and these:
            `batch_size`: needed unless the source makes its own batches.
            `seed`: decides every shuffle and draw. Each new iterator is the next epoch, from `start_epoch` on.
            `reuse_samples`: how many epochs in a row have the same batches, which a sweep then writes only once.
            `num_epochs`: how many iterators will be read, if known, so that nothing is read ahead past the last.
            `shares_sweep`: for validation. Its next epoch is read ahead in the same passes as training's.
            `num_workers` and `task_id`, or `input_context`: this worker's share.
            `dataset_prefetch_size`, `dataset_num_parallel`: the most batches to make ahead, and at once.
            `data_service`: the address of a `tfcurva serve`, whose workers then make the batches, in any order.
    """
    plan = read_plan_of(transform)
    config = {**kwargs, "seed": choose_seed(kwargs)}
    if config.get("graph") is None:
        config["graph"] = plan.spec.graph if plan else getattr(getattr(transform, "__self__", None), "_graph", None)
    shard = Shard.from_config(config)
    seeds = _shard_and_batch(base_dataset_fun(**config), shard, config.get("batch_size"))
    parallel, prefetch = (max(config.get(f"dataset_{name}") or 0, 0) for name in ("num_parallel", "prefetch_size"))
    if config.get("data_service"):
        batches = _served(seeds, transform, plan, shard, config)
    elif plan:
        batches = _read_ahead(seeds, shard.apply(epoch_keys(config)), plan, prefetch or parallel, config)
    elif transform is None:
        batches = keep_epochs(seeds).prefetch(prefetch or _OWN_FUNCTION_BATCHES)
    else:
        batches = _mapped(seeds, shard.apply(epoch_keys(config)), transform, parallel).prefetch(prefetch or 1)
    return _with_options(batches)


def _shard_and_batch(source: tf.data.Dataset, shard: Shard, batch_size: Any) -> tf.data.Dataset:
    mark = BatchedSource.behind(source)
    if not any(part.share == shard for part in find_behind(source, ShardedDataset)):
        source = shard.apply(source)
    if mark is not None and tf.nest.flatten(source.element_spec)[0].shape.rank == 2:
        return source
    return source.batch(check_integer("batch_size", batch_size))


def _read_ahead(
    seeds: tf.data.Dataset, keys: tf.data.Dataset, plan: ReadPlan, prefetch: int, config: dict[str, Any]
) -> tf.data.Dataset:
    graph, source, replays = plan.spec.graph, BatchedSource.behind(seeds), check_replays(config)
    if replays > 1 and seeds.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise InputError("`reuse_samples` replays whole epochs, but this source never ends. Pass it `repeat=False`.")
    gives_pairs = source is not None and (source.description or b"").startswith(b"pair_batch")
    if gives_pairs != bool(plan.spec.spec.pairs) or (source and gives_pairs and source.open_graph is not graph):
        raise InputError("A `PairTransform` takes the seeds of a `PairDataset` of the same graph, and no other does.")
    epochs = config.get("num_epochs")
    options = PipelineOptions(
        epoch_batches=int(seeds.cardinality()),
        prefetch=prefetch,
        replays=replays,
        last_epoch=((config.get("start_epoch") or 0) + epochs - 1) // replays if epochs else -1,
        source=source.description if source is not None and source.open_graph is graph else None,
        model_bytes_per_vertex=config.get("model_bytes_per_vertex") or 0,
        rides=bool(config.get("shares_sweep")),
    )
    if not isinstance(seeds.element_spec, tf.TensorSpec):
        raise InputError("A multi-hop transform takes vertex ids, but the source gives several tensors. Map it to one.")
    if seeds.element_spec.dtype != tf.int64:
        seeds = seeds.map(lambda ids: as_id_tensor(ids))
    return batch_dataset(keep_epochs(tf.data.Dataset.zip(seeds, keys)), plan, options)


def _mapped(seeds: tf.data.Dataset, keys: tf.data.Dataset, transform: Callable, parallel: int) -> tf.data.Dataset:
    if not (getattr(transform, "__module__", None) or "").startswith("tfcurva."):
        warn_once(
            "This pipeline's transform is your own function, so each batch is read on its own. A multi-hop class's "
            "`transform` lets the engine read ahead: map your function over its batches instead."
        )
    keyed_seeds = keep_epochs(tf.data.Dataset.zip(seeds, keys))
    return keyed_seeds.map(_keyed(transform), parallel or _OWN_FUNCTION_BATCHES, deterministic=True)


def _served(
    seeds: tf.data.Dataset, transform: Callable | None, plan: ReadPlan | None, shard: Shard, config: dict[str, Any]
) -> tf.data.Dataset:
    options = PipelineOptions(int(seeds.cardinality()))  # `make_batches` is traced, and would get a tensor.

    def make_batches(keyed_seeds: tf.data.Dataset) -> tf.data.Dataset:
        if plan is None:
            return keyed_seeds.map(_keyed(transform or (lambda ids: ids)))
        return batch_dataset(keyed_seeds, plan, options)

    return from_service(config["data_service"], seeds, epoch_keys(config), shard, make_batches)


def _keyed(transform: Callable) -> Callable:
    # A tf.function would keep its first trace, and with it the first pipeline's key.
    function = getattr(transform, "python_function", transform)

    def keyed_transform(seeds: Any, key: tf.Tensor) -> Any:
        with key_scope(key):
            return function(*seeds) if type(seeds) is tuple else function(seeds)

    return keyed_transform


def _with_options(dataset: tf.data.Dataset) -> tf.data.Dataset:
    options = tf.data.Options()
    # Each of these would add a queue of batches that grows as it likes, outside `memory`.
    options.experimental_optimization.inject_prefetch = False
    options.experimental_optimization.map_parallelization = False
    # There is nothing to tune, and an iterator can wait seconds at its end for the tuner's thread to wake.
    options.autotune.enabled = False
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    return dataset.with_options(options)
