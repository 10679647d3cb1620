"""`Explainer`: the reasons for one answer. Each is measured by answering again with its input as it usually is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.summaries.seeds import SeedFinder
from tfcurva.batching.summaries.summarizer import as_features
from tfcurva.errors import InputError
from tfcurva.explanation import wording
from tfcurva.explanation.names import Names
from tfcurva.explanation.places import OWN_EDGE, VERTICES, Batch, Placed, places_of_model
from tfcurva.explanation.rows import RowFinder
from tfcurva.explanation.search import effects_of
from tfcurva.inference.answerer import Answerer
from tfcurva.inference.subjects import Subjects
from tfcurva.models.architecture import Architecture
from tfcurva.models.learned_rows import learned_tables, rows_in
from tfcurva.models.summary_scales import SummaryScales
from tfcurva.store.graph import Graph

_TRIALS, _SAMPLED_LEARNED_ROWS = 36, 256
Reason = dict[str, Any]
Reading = Callable[[np.ndarray], np.ndarray]  # From outputs, of which the first is the answer, to one number for each.


@dataclass(eq=False)
class _Cause:
    """What one reason is about: a column in some rows of the batch, and the summaries of that column.

    Attributes:
        end: Which of the subject's vertices has it, if it is a column of their own.
    """

    table: str
    column: str
    end: int | None = None
    rows: list[tuple[Placed, np.ndarray]] = field(default_factory=list)
    summaries: list[int] = field(default_factory=list)


class Explainer:
    """Any thread may call it."""

    def __init__(self, answerer: Answerer, graph: Graph, reading: Reading) -> None:
        self._answerer, self._graph, self._reading, self._names = answerer, graph, reading, Names(graph)
        model = answerer.model
        usual_rows = {
            number: _usual_row(table, model.batch_inputs.vertex_types[number].learned_rows)
            for number, table in learned_tables(model).items()
        }
        self._placed = places_of_model(self._names, model.architecture, usual_rows)
        self._finder = RowFinder(graph, self._names, model.batch_inputs.time)
        self._figures = answerer.summaries.figures if answerer.summaries else []
        self._usual = _medians(model.architecture) if self._figures else np.empty(0)
        self._by_path: dict[tuple, list[int]] = {}
        for place, one in sorted(enumerate(self._figures), key=lambda pair: len(pair[1].path)):
            self._by_path.setdefault((*self._names.of_summary(one), one.end, one.path), []).append(place)

    def of_subjects(self, subjects: Subjects, count: int) -> Iterator[list[Reason]]:
        answerer = self._answerer
        spec = subjects.spec(answerer.blocks(subjects.graph, subjects.as_of), answerer.model.own_table)
        finder = SeedFinder(subjects.graph, answerer.model.batch_inputs, subjects.as_of)
        for place, batch in enumerate(answerer.batches(subjects, spec, 1)):
            batch.pop(keys.LABELS, None)
            times = finder.places(subjects.seeds(place, place + 1))[1] if subjects.has_times else None
            yield self.of_batch(batch, subjects.as_of if times is None else int(times[0]), count)

    def of_batch(self, batch: Batch, as_of: int | None, count: int) -> list[Reason]:
        """For a batch of one subject, the `count` reasons that move its answer most, either way."""
        outputs, ends = self._answerer.forward(batch), batch[keys.IDS][batch[keys.SEED_ROWS]]

        def shifts(changed: Batch) -> np.ndarray:
            answers = self._reading(np.concatenate([outputs, self._answerer.forward(changed)]))
            return answers[0] - answers[1:]

        causes = self._causes(batch, ends)
        in_rows, others = [one for one in causes if one.rows], [one for one in causes if not one.rows]
        effects = effects_of(in_rows, lambda some: float(shifts(self._as_usual(batch, some))[0]), _TRIALS)
        if others:
            effects |= zip(others, shifts(self._copies(batch, [one.summaries for one in others])).tolist(), strict=True)
        chosen = sorted(filter(effects.get, effects), key=lambda one: -abs(effects[one]))[:count]
        places = [place for cause in chosen for place in cause.summaries]
        alone = dict(zip(places, shifts(self._copies(batch, [[one] for one in places])), strict=True)) if places else {}
        reasons = []
        for rank, cause in enumerate(chosen, 1):
            clearest = max(cause.summaries, key=lambda place: alone[place] * effects[cause], default=None)
            end, text, rows = self._told(cause, clearest, batch, ends, as_of)
            if len(ends) > 1 and end is not None:
                text = f"{self._graph.keys(ends[end : end + 1])[0]}: {text}"
            reasons.append(reason(rank, cause.table, cause.column, text, effects[cause], rows))
        return reasons

    def _causes(self, batch: Batch, ends: np.ndarray) -> list[_Cause]:
        causes, around = [], dict[tuple[str, str], _Cause]()
        for (table, column, *_), places in self._by_path.items():
            causes.append(_Cause(table, column, summaries=places))
            around.setdefault((table, column), causes[-1])
        for placed in (one for one in self._placed if one.slots[0].key in batch):
            name = placed.table, placed.column
            if placed.scope == OWN_EDGE:
                causes.append(_Cause(*name, rows=[(placed, np.zeros(1, np.int64))]))
                continue
            ids = placed.ids_in(batch)
            for end, own in enumerate(ends if placed.scope == VERTICES else ()):
                if len(rows := np.flatnonzero(ids == own)):
                    causes.append(_Cause(*name, end, [(placed, rows)]))
            rows = np.flatnonzero(~np.isin(ids, ends) | (placed.scope != VERTICES))
            if len(rows) or (keys.POOLED in batch and placed.slots[-1].key == keys.POOLED):
                if name not in around:
                    causes.append(around.setdefault(name, _Cause(*name)))
                around[name].rows.append((placed, rows))
        return causes

    def _as_usual(self, batch: Batch, causes: Sequence[_Cause]) -> Batch:
        changed = self._copies(batch, [[place for cause in causes for place in cause.summaries]])
        for cause in causes:
            for placed, rows in cause.rows:
                for key, places, usual in (one for one in placed.slots if one.key in batch):
                    changed[key] = batch[key].copy() if changed[key] is batch[key] else changed[key]
                    if key != keys.POOLED:
                        changed[key][rows, places] = usual
                    elif cause.end is None:
                        changed[key][:, places] = usual
        return changed

    def _copies(self, batch: Batch, usual_places: list[list[int]]) -> Batch:
        """The subject once for each list, with those summaries as usual. The copies share their neighbourhood."""
        if not self._figures:
            return dict(batch)
        own = (key for key in batch if keys.is_per_seed(key) or key == keys.SEED_ROWS)
        copies = batch | {key: np.repeat(batch[key], len(usual_places), axis=0) for key in own}
        for row, places in enumerate(usual_places):
            for key, values in as_features(self._usual[places]).items():
                copies[key][row, places] = values
        return copies

    def _told(
        self, cause: _Cause, place: int | None, batch: Batch, ends: np.ndarray, as_of: int | None
    ) -> tuple[int | None, str, list[str]]:
        """Whose it is, its sentence, and the rows behind it. `place` is that of the summary that stands for it."""
        if place is not None:
            summary, usual = self._figures[place], self._usual[place]
            value = np.nan if batch[keys.SUMMARY_MISSING][0, place] else batch[keys.SUMMARIES][0, place]
            labels = self._answerer.known_labels
            text = wording.of_summary(self._names, summary, value, usual, labels.label if labels else None)
            return summary.end, text, self._finder.behind(summary, not value < usual, ends, as_of)
        placed, rows = cause.rows[0]
        is_own = cause.end is not None or placed.scope == OWN_EDGE
        text, (key, places, usual) = wording.of_rows(self._names, placed, batch, rows, is_own), placed.slots[0]
        if is_own or not len(rows):
            return cause.end, text, []
        is_high = bool(np.mean(batch[key][rows][:, places]) > np.mean(usual))
        return None, text, self._finder.standing_out(placed, batch, rows, is_high, ends)


def reason(rank: int, table: str, column: str, text: str, contribution: float, rows: list[str]) -> Reason:
    return {"rank": rank, "table": table, "column": column, "reason": text, "contribution": contribution, "rows": rows}


def _medians(model: Architecture) -> np.ndarray:
    """Of the summaries over the training seeds. It is NaN for one that most of them lack."""
    if model.summaries is None:
        return _medians(Architecture(**model.added or {}))
    if "summaries" not in model.statistics:
        raise InputError("This run did not record its summaries' usual values, which reasons need. Train it again.")
    scales = SummaryScales(**model.statistics["summaries"][0])
    medians = np.array(scales.measures, np.float32)[:, 0]
    medians[scales.mostly_missing] = np.nan
    return medians


def _usual_row(table: Any, count: int) -> int:
    """The one of a sample that is nearest to their mean."""
    places = np.unique(np.linspace(0, count - 1, _SAMPLED_LEARNED_ROWS).astype(np.int64))
    rows = rows_in(table, places)
    return int(places[np.linalg.norm(rows - rows.mean(axis=0), axis=1).argmin()])
