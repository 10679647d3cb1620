"""Batches from the `tf.data` service, whose workers sample on the hosts that have the disks."""

import os
import socket
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import tensorflow as tf

from tfcurva.datasets.nodes import find_behind, keep_epochs
from tfcurva.datasets.settings import Shard
from tfcurva.datasets.sources import BatchedSource
from tfcurva.errors import InputError, check_integer
from tfcurva.ops.sampling import query

_service = tf.data.experimental.service
_ENDLESS = 1 << 40  # The batches that an epoch's keys can number.
_BATCHES_IN_FLIGHT = 2


@dataclass
class Service:
    """A running service, which stops once nothing refers to it. Pass its `address` as `data_service=`."""

    address: str
    _servers: list


def serve(*, port: int = 0, dispatcher: str | None = None, workers: int = 1, host: str | None = None) -> Service:
    """Starts workers of the `tf.data` service in this process, with tfcurva's ops loaded.

    Args:
        port: That of the dispatcher or, with `dispatcher`, of the first worker. By default, a free one.
        dispatcher: The `HOST:PORT` of a service to join. Without it, this starts a dispatcher too.
        workers: How many to start.
        host: The name by which the other machines reach this one. By default, its host name.
    """
    host, servers = host or socket.gethostname(), []
    if dispatcher is None:
        servers.append(_service.DispatchServer(_service.DispatcherConfig(port)))
        dispatcher, port = f"{host}:{servers[0].target.rsplit(':', 1)[1]}", 0
    dispatcher = dispatcher.removeprefix("grpc://")
    for number in range(check_integer("workers", workers, 0 if servers else 1)):
        config = _service.WorkerConfig(dispatcher, f"{host}:%port%", port and port + number)
        servers.append(_service.WorkerServer(config))
    return Service(f"grpc://{dispatcher}", servers)


def from_service(
    address: str,
    seeds: tf.data.Dataset,
    keys: tf.data.Dataset,
    shard: Shard,
    make_batches: Callable[[tf.data.Dataset], tf.data.Dataset],
) -> tf.data.Dataset:
    """The dispatcher deals out batch numbers. A worker can tell a batch's seeds and key from its number alone."""
    if not isinstance(seeds, BatchedSource) or seeds.description is None:
        raise InputError("With `data_service`, the source must be a `VertexDataset`, unchanged.")
    graph, description, count = seeds.open_graph, seeds.description, int(seeds.cardinality())
    end = _ENDLESS if count == tf.data.INFINITE_CARDINALITY else shard.index + count * shard.count

    def read_epoch(first_key: tf.Tensor) -> tf.data.Dataset:
        def keyed_seeds(number: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            key = first_key + tf.stack([0, number])
            ids = query(graph, description, [], [tf.int64], key)[0][None]
            return tf.ensure_shape(ids, seeds.element_spec.shape), key

        batches = make_batches(tf.data.Dataset.range(shard.index, end, shard.count).map(keyed_seeds))
        options = {"compression": None, "max_outstanding_requests": _BATCHES_IN_FLIGHT}
        return batches.apply(_service.distribute(_service.ShardingPolicy.DYNAMIC, os.fspath(address), **options))

    with warnings.catch_warnings():  # `distribute` looks for options, which a traced dataset does not have.
        warnings.filterwarnings("ignore", "To make it possible to preserve tf.data options")
        dataset = keep_epochs(keys.take(1)).flat_map(read_epoch)
    # A lost worker takes its batches with it, which the count turns into an error.
    return _ServedDataset(dataset.apply(tf.data.experimental.assert_cardinality(count)), graph, description)


class _ServedDataset(BatchedSource):
    pass


def is_served(dataset: tf.data.Dataset) -> bool:
    return next(find_behind(dataset, _ServedDataset), None) is not None
