"""`recommend`: each source's best targets, by a model of links."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tfcurva.errors import InputError
from tfcurva.inference.files import check_parquet_out, write_tables
from tfcurva.inference.rankers import ModelRanker
from tfcurva.inference.recommender import Recommender, find_candidates
from tfcurva.inference.subjects import key_columns
from tfcurva.jobs.options import OPTIONS_OF_JOBS, Opening, RecommendOptions
from tfcurva.options import pick, refuse_unknown, takes
from tfcurva.runs.trained import Trained
from tfcurva.tasks.options import Sources


@takes(*OPTIONS_OF_JOBS["recommend"])
def recommend(model_dir: str | os.PathLike, out: str | os.PathLike, **options: Any) -> dict[str, Any]:
    """Writes `id`, `rank`, `item` and `score` to Parquet. It sees every edge.

    It offers a target that a source has only if the run was trained with `repeats`. With `as_of`, it gives what it
    would give on a store that ends just before that time.

    Args:
        model_dir: That of `train --links`.

    Returns:
        The numbers of `sources`, of those `without_edges` or columns, which get the popular items, and of `rows`.
    """
    refuse_unknown(recommend, options)
    how = pick(RecommendOptions, options | {"out": out})
    check_parquet_out(Path(out), how.overwrite)
    asked, trained = pick(Sources, options), Trained.open(model_dir, **vars(pick(Opening, options)))
    graph, answerer = trained.graph, trained.answerer
    wanted = trained.task.wanted(graph, trained.plan, how.k, asked.relation, asked.as_of)
    recommender = Recommender(graph, answerer, wanted, find_candidates(graph, wanted, how.candidates))
    chosen = None if asked.vertices is None else recommender.find_sources(asked.keys(), asked.vertex_type)
    if chosen is not None and not len(chosen):
        raise InputError("There is no source to recommend to.")
    relation = recommender.relation
    results: dict[str, Any] = {"sources": 0, "without_edges": 0, "rows": 0}
    if how.approximate:
        recommender.check_index()
    recommender.prepare(ModelRanker(answerer, graph, wanted.relations, wanted.as_of))
    if how.approximate:
        results["recall"] = recommender.use_index(chosen)

    def tables() -> Iterator[pa.Table]:
        for sources, best, without_edges in recommender.best(chosen):
            rows, ranks = np.nonzero(np.isfinite(best.scores))
            results["sources"] += len(sources)
            results["without_edges"] += without_edges
            results["rows"] += len(rows)
            columns = key_columns(graph, graph.ids_at(sources[rows]), relation.sources, "id", "id_type")
            columns["rank"] = pa.array(ranks + 1, pa.int32())
            columns |= key_columns(
                graph, graph.ids_at(best.targets[rows, ranks]), relation.targets, "item", "item_type"
            )
            yield pa.table({**columns, "score": best.scores[rows, ranks]})

    write_tables(Path(out), tables(), {})
    return {**results, "files": [str(out)]}
