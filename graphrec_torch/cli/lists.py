"""Ranked lists for the command line: all written to `output`, or a few shown."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

import pandas as pd
import pyarrow as pa
import torch

from graphrec_torch.cli import selection
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.fitting import Fitted
from graphrec_torch.cli.outputs import write_lists
from graphrec_torch.cli.summary import counted, fact
from graphrec_torch.cli.terminal import plain, say, show_table
from graphrec_torch.errors import InputError, check_choice
from graphrec_torch.formula.histories import InGraph
from graphrec_torch.formula.hops import Hops
from graphrec_torch.graph.graph import LAYERS
from graphrec_torch.recommender.listing import Listing, Tally
from graphrec_torch.recommender.model import FALLBACKS
from graphrec_torch.recommender.updates import histories_graph

SAMPLE = 3
MOST_SHOWN = 20


@dataclass
class Delivery:
    """Lists of the layer `listed` for `owners`: the "users", "items" or "queries".

    `request` takes the owners' ids, or None for all. `heading` stands above each list.
    `history` names the log that the users come from, if that is not the model's.
    """

    config: Config
    fitted: Fitted
    request: Callable[[Any], Listing]
    owners: str
    listed: str
    heading: str
    history: str | None = None

    @cached_property
    def hops(self) -> Hops:
        """The graph that has the owners."""
        model = self.fitted.recommender.model
        if self.history is None:
            return model.hops
        with warnings.catch_warnings(action="ignore"):  # the request gives the same ones
            return Hops(histories_graph(model.graph, self.history))

    def deliver(self, asked: list[Any] | None) -> None:
        config, watch = self.config, self.fitted.watch
        if config.output is not None:
            with watch.stage("rank and write"):
                listing = self.request(asked)
                write_lists(config, listing, self.owners)
            self._show_shortfall(listing.tally)
        if config.output is None or config.data.titles is not None:  # no file holds the titles
            self._preview(asked)
        else:
            watch.show()

    def _preview(self, asked: list[Any] | None) -> None:
        if asked is None:
            shown, total = self._sample(), len(self.hops.graph.ids(self.owners))
        else:
            known = _owners(self.request(asked)).unique()  # checks each id, and ranks nothing
            shown, total = known[:MOST_SHOWN].to_pylist(), len(known)
        with self.fitted.watch.stage(f"rank for {counted(len(shown), self.owners)}"):
            listing = self.request(shown)
            frame = listing.to_frame()
        if self.config.output is None:
            self._show_shortfall(listing.tally)
        self.fitted.watch.show()
        for owner in _owners(listing).to_pylist():
            self._show_one(owner, frame[frame.iloc[:, 0] == owner])
        if self.config.output is None and len(shown) < total:
            say(f"\nThese are {len(shown)} of {total:,} {self.owners}. Add output=top.csv for all.")

    def _sample(self) -> list[Any]:
        """The most popular items or queries, or users whose history is about as long as a list."""
        if not len(self.hops.graph.ids(self.owners)):
            raise InputError("The log has no queries of its own. Give some, as in 'queries=[a b]'.")
        if self.owners != "users":
            fitness = self.hops.from_users(self.owners).counts(incoming=True)
        else:
            lengths = [self.hops.from_users(layer).counts() for layer in self._history_layers()]
            distance = (torch.stack(lengths).sum(0) - 9).abs()
            fitness = -distance.float().masked_fill(torch.stack(lengths).amin(0) == 0, torch.inf)
        best = fitness.argsort(descending=True, stable=True)[:SAMPLE]
        return self.hops.graph.ids(self.owners).take(best.cpu().numpy()).to_pylist()

    def _show_one(self, owner: Any, rows: pd.DataFrame) -> None:
        if self.owners != "users":
            noun = "Item" if self.owners == "items" else "Query"
            title, history = f"{noun} {self.fitted.labels(self.owners, [owner])[0]}", None
        else:
            title, history = f"User {owner}", self._history(owner, max(len(rows), 10))
        show_list(self.fitted, title, history, self.heading, self.listed, rows)

    def _history(self, user: Any, room: int) -> list[str]:
        graph, layers = self.hops.graph, self._history_layers()
        lines: list[str] = []
        position = torch.from_numpy(graph.find("users", [user])).to(graph.device)
        for layer in layers:
            nodes = InGraph(self.hops, position).rows(layer).indices.cpu().numpy()
            share = room - len(lines) if layer == layers[-1] else room // 2
            fitting = nodes if len(nodes) <= share else nodes[: share - 1]
            lines += self.fitted.labels(layer, graph.ids(layer).take(fitting).to_pylist())
            if left_out := len(nodes) - len(fitting):
                lines.append(f"and {left_out:,} more {layer}")
        return lines

    def _history_layers(self) -> list[Any]:
        return ["queries", "items"] if self._needs_queries() else ["items"]

    def _needs_queries(self) -> bool:
        return self.fitted.recommender.model.algorithm.needs_queries

    def _show_shortfall(self, tally: Tally) -> None:
        if not tally.short + tally.empty:
            return
        fact(
            "Short",
            f"{tally.short:,} short and {tally.empty:,} empty, of {counted(tally.lists, 'lists')}",
        )
        new = "" if self.owners == "queries" else "new "
        fewer = f"fewer than k={self.config.k} {new}{self.listed}"
        fact("", f"The walk reached {fewer} that may be listed.")
        if tally.empty and self.owners == "users":
            start = "query that led to a click" if self._needs_queries() else "click"
            fact("", f"It cannot start from a user with no {start}.")
        if self.listed == "queries":
            fact("", f"Only queries of at least min_users={self.config.min_users} users may be.")
        if hasattr(self.config, "fill"):
            fact("", fill_advice(self.config))


def item_options(config: Config, owner: str) -> dict[str, Any]:
    """What the lists of items for items, and those for queries, both take."""
    check_choice("unknown", config.unknown, ("error", "skip"))
    check_choice("fill", config.fill, (None, *FALLBACKS))
    options = {
        "allowed": selection.ids(config, "allowed", "item"),
        "exclude": selection.barred(config, owner, "item"),
    }
    return options | {key: config.to_dict()[key] for key in ("k", "where", "unknown", "fill")}


def fill_advice(config: Config) -> str:
    if config.fill:
        return f"fill={config.fill} has padded with the {config.fill} items left; their score is 0."
    if (name := config.unknown) in FALLBACKS:
        return f"Unknown users get {name} items. Add fill={name} to pad the other lists too."
    return "Add fill=popular to pad with popular items."


def show_list(
    fitted: Fitted,
    title: str,
    history: list[str] | None,
    heading: str,
    layer: str,
    rows: pd.DataFrame,
) -> None:
    """One list, beside the history that it comes from."""
    filled = rows.get("filled", [False] * len(rows))
    columns = {
        "History": history,
        "Rank": rows["rank"].tolist(),
        heading: fitted.labels(layer, rows[LAYERS[layer]]) or ["(nothing)"],
        "Score": ["filled" if pad else s for s, pad in zip(rows["score"], filled, strict=True)],
    }
    present = {name: cells for name, cells in columns.items() if cells is not None}
    say(f"\n{plain(title)}")
    show_table(
        list(present), zip_longest(*present.values()), clip=fitted.titles["items"] is not None
    )


def show_unknown(fitted: Fitted, key: str, layer: str, ids: Any) -> None:
    """Count the ids of `key` that the log lacks, and that the run went on without."""
    if ids is not None and (count := int((fitted.recommender.graph.find(layer, ids) < 0).sum())):
        fact("Unknown", f"the log lacks {count:,} of the {counted(len(ids), layer)} in {key}=")


def _owners(listing: Listing) -> pa.Array:
    assert listing.owners is not None  # only a visitor's list has none
    return listing.owners[1]
