"""Ranked lists on their way from the engine to a table or a file."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import copy_context
from dataclasses import asdict, dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from torch import Tensor

from graphrec_torch.engine import Engine, Lists, Plan
from graphrec_torch.engine.program import OUT_OF_RANGE
from graphrec_torch.engine.runners.protocol import WATCHER
from graphrec_torch.engine.transfer import on_host
from graphrec_torch.errors import InputError, check_choice, check_whole
from graphrec_torch.formula.search import Search
from graphrec_torch.graph.graph import LAYERS
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.output.files import PathLike, check_output
from graphrec_torch.output.parts import write_parts
from graphrec_torch.output.tables import write_table
from graphrec_torch.recommender.model import FALLBACKS, Model
from graphrec_torch.threads import limited, thread_limit

PART_SIZE = 50_000
ROW_BYTES = 64  # a row of a table, and the indices that gather it, without its ids
FILLED_BYTES = 192  # a row that may be padded, which is also sorted among the exclusions
TABLE_SHARE = 16  # one table takes at most this part of the memory budget


@dataclass
class Tally:
    """What a listing has made so far. Lists count as short or empty before any padding."""

    lists: int = 0
    rows: int = 0
    short: int = 0
    empty: int = 0
    resumed: int = 0  # lists that an earlier run had written


class Filler(NamedTuple):
    """A fallback, by name, for the lists that a mask marks, or for all."""

    name: str
    engine: Engine
    lists: Tensor | None = None

    def pad(self, lists: Lists, k: int, barred: Csr, allowed: Tensor | None) -> None:
        """Pad short lists, in place, with the filler's best items that they lack."""
        device = self.engine.operator.device
        short = lists.items[:, -1] < 0
        if self.lists is not None:
            short &= self.lists[lists.first : lists.first + len(short)].cpu()
        rows = short.nonzero()[:, 0]
        items = lists.items[rows].to(device)
        short_rows, ranks = (items >= 0).nonzero().T
        have = Csr.from_pairs(short_rows, items[short_rows, ranks], len(rows), barred.width)
        excluded = barred.take(rows.to(device) + lists.first) | have
        constant = Csr.one_hot(items.new_zeros(len(rows)), 1)
        for first, extra, _ in self.engine.top_k(constant, k, excluded, allowed):
            own = slice(first, first + len(extra))
            behind = torch.arange(extra.shape[1], device=device) - have.lengths()[own, None]
            padded = torch.where(behind < 0, items[own], extra.gather(1, behind.clamp(min=0)))
            lists.items[rows[own]] = padded.cpu()


def names_a_folder(path: PathLike) -> bool:
    return os.fspath(path).endswith(("/", os.sep)) or Path(path).expanduser().is_dir()


@dataclass
class Listing:
    """A checked request for lists. Nothing is ranked until it is collected or written.

    `owners` and `listed` are column names with their ids: one for each profile, and one for each
    of the engine's outputs. `allowed` is a mask over those, or factors for their scores.
    Each of `fillers` in turn pads the lists that it is for.
    `progress` is called with the number of lists done and their total.
    """

    engine: Engine
    profiles: Csr
    k: int
    excluded: Csr
    allowed: Tensor | None
    owners: tuple[str, pa.Array] | None
    listed: tuple[str, pa.Array]
    describe: Callable[[], Mapping[str, Any]]
    fillers: list[Filler] = field(default_factory=list)
    progress: Callable[[int, int], object] | None = None
    tally: Tally = field(default_factory=Tally)

    def __post_init__(self) -> None:
        check_whole("k", self.k, 1)

    def __len__(self) -> int:
        return len(self.profiles)

    def plan(self) -> Plan:
        """How the engine will run this request."""
        return self.engine.plan(self.profiles, self.k, excluded=self.excluded)

    def tables(self) -> Iterator[pa.Table]:
        """The rows as Arrow tables, at least one for each block."""
        self.tally = Tally()
        return limited((table for _, table in self._blocks(None)), self.engine.settings.threads)

    def to_frame(self) -> pd.DataFrame:
        return pa.concat_tables(self.tables()).to_pandas(use_threads=False, split_blocks=True)

    def write(self, path: PathLike, format: str = "parquet", part_size: int = PART_SIZE) -> Tally:
        """Write one file, or, if `path` ends in a slash or is a folder, parts in `format`.

        A file appears only when it is complete. Writing to the same folder again makes just the
        parts that are missing.
        """
        with thread_limit(self.engine.settings.threads):
            if names_a_folder(path):
                self._write_folder(path, format, part_size)
            else:
                check_output(path)
                write_table(path, self.tables())
        return self.tally

    def _write_folder(self, path: PathLike, format: str, part_size: int) -> None:
        check_whole("part_size", part_size, 1)
        everyone = range(len(self))
        spans = [everyone[first : first + part_size] for first in everyone[::part_size] or [0]]

        def make(missing: list[int]) -> Iterator[Iterator[pa.Table]]:
            self.tally.resumed -= sum(len(spans[part]) for part in missing)
            blocks = self._blocks([spans[part] for part in missing])
            for _, group in groupby(blocks, lambda block: block[0] // part_size):
                yield (table for _, table in group)

        self.engine.plan(self.profiles, self.k, False, self.excluded)  # may refuse, so comes first
        self.tally = Tally(resumed=len(self))
        write_parts(path, self._fingerprint() | {"part_size": part_size}, len(spans), make, format)

    def _blocks(self, spans: Sequence[range] | None) -> Iterator[tuple[int, pa.Table]]:
        if not len(self):
            nothing = torch.empty(0, 1, device="cpu")
            yield 0, self._table(Lists(0, nothing.int(), nothing), nothing.bool().numpy())
            return
        self._report()
        blocks = self.engine.top_k(self.profiles, self.k, self.excluded, self.allowed, spans)
        blocks, watched = self._cut(on_host(blocks, self.engine.operator.device)), copy_context()
        watched.run(WATCHER.set, self._report if self.progress else None)
        while lists := watched.run(next, blocks, None):
            if np.isinf(lists.scores.numpy()[:, 0]).any():
                raise InputError(OUT_OF_RANGE)
            padding = lists.items.numpy() < 0
            self.tally.lists += len(padding)
            self.tally.empty += (empty := int(padding[:, 0].sum()))
            too_few_items = self.k > padding.shape[1]
            self.tally.short += (
                len(padding) if too_few_items else int(padding[:, -1].sum())
            ) - empty
            for filler in self.fillers:
                filler.pad(lists, self.k, self.excluded, self.allowed)
            table = self._table(lists, padding)
            self.tally.rows += len(table)
            self._report()
            yield lists.first, table

    def _cut(self, blocks: Iterator[Lists]) -> Iterator[Lists]:
        """The blocks in pieces whose tables fit the budget, however long the ids are."""
        columns = (ids for _, ids in filter(None, (self.owners, self.listed)))
        row_bytes = sum(ids.nbytes // max(len(ids), 1) for ids in columns)
        row_bytes += FILLED_BYTES if self.fillers else ROW_BYTES
        for first, items, scores in blocks:
            size = max(self.engine.budget // (TABLE_SHARE * row_bytes * items.shape[1]), 1)
            if size >= len(items):
                yield Lists(first, items, scores)
                continue
            for at in range(0, len(items), size):
                yield Lists(first + at, items[at : at + size], scores[at : at + size])

    def _report(self, under_way: int = 0) -> None:
        if self.progress:
            self.progress(self.tally.resumed + self.tally.lists + under_way, len(self))

    def _table(self, lists: Lists, padding: np.ndarray) -> pa.Table:
        items, scores = lists.items.numpy(), lists.scores.numpy()
        used = items >= 0
        columns = {}
        if self.owners:
            rows = np.arange(lists.first, lists.first + len(items))
            columns[self.owners[0]] = self.owners[1].take(rows.repeat(used.sum(1)))
        columns[self.listed[0]] = self.listed[1].take(items[used])
        columns["score"] = scores[used]
        columns["rank"] = np.arange(1, used.shape[1] + 1)[None].repeat(len(used), 0)[used]
        if self.fillers:
            columns["filled"] = padding[used]
        return pa.table(columns)

    def _fingerprint(self) -> dict[str, Any]:
        def digest(*parts: Tensor | None) -> str:
            found = hashlib.sha256()
            for part in parts:
                found.update(b"none" if part is None else part.cpu().contiguous().numpy().data)
            return found.hexdigest()[:16]

        owners = self.owners[1].to_pandas() if self.owners else pd.Series([], dtype=int)
        hashes = pd.util.hash_pandas_object(owners, index=False, categorize=False)
        return dict(self.describe()) | {
            "k": int(self.k),
            "columns": [name for name, _ in filter(None, (self.owners, self.listed))],
            "users": digest(torch.tensor(hashes.to_numpy().view(np.int64), device="cpu")),
            "profiles": digest(self.profiles.indptr, self.profiles.indices, self.profiles.values),
            "exclusions": digest(self.excluded.indptr, self.excluded.indices),
            "allowed": digest(self.allowed),
            "fill": [f"{filler.name} {digest(filler.lists)}" for filler in self.fillers],
        }


def listing_of(
    model: Model,
    engine: Engine,
    profiles: Csr,
    k: int,
    excluded: Csr,
    allowed: Tensor | None,
    owners: tuple[str, pa.Array] | None,
    layer: str = "items",
    fill: str | None = None,
    search: Search | None = None,
) -> Listing:
    """The request for one of a model's engines, whose outputs are the nodes of `layer`.

    With a `search`, the lists come from that, and not from the model's algorithm.
    """
    check_choice("fill", fill, (None, *FALLBACKS))

    def describe() -> dict[str, Any]:
        if search is not None:
            return {"data": model.graph.fingerprint(events=True)[:16], "search": asdict(search)}
        timed = model.algorithm.needs_times or any(f.name == "trending" for f in listing.fillers)
        timed |= model.uses_queries  # an exponent on their clicks counts the events
        return {
            "data": model.graph.fingerprint(timed)[:16],
            "algo": model.algorithm.lasting_config(),
        }

    listed = LAYERS[layer], model.graph.ids(layer)
    fillers = [Filler(fill, model.fallback(fill))] if fill else []
    listing = Listing(engine, profiles, k, excluded, allowed, owners, listed, describe, fillers)
    return listing
