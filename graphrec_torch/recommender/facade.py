"""The public face of the package: ids in, DataFrames out."""

import copy
import dataclasses
import functools
import os
import threading
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Concatenate, ParamSpec, Protocol, Self, TypeVar, Unpack, runtime_checkable

import pandas as pd
import pyarrow as pa
import torch
from torch import nn

from graphrec_torch.algorithms import Algorithm, Diffusion
from graphrec_torch.algorithms.trained import for_any_graph
from graphrec_torch.data.catalog import CatalogLike
from graphrec_torch.data.durations import Duration, Moment, parse_duration
from graphrec_torch.data.foreign import TableLike, as_frame, is_table
from graphrec_torch.data.log import as_log
from graphrec_torch.engine import Settings
from graphrec_torch.engine.settings import choose_device
from graphrec_torch.errors import InputError, check_choice
from graphrec_torch.formula import derived
from graphrec_torch.formula.histories import Histories, InGraph, InOtherLog, Visitor
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.search import Search
from graphrec_torch.formula.strays import end_of_log
from graphrec_torch.graph.catalog import (
    CATALOG_EDGES,
    catalog_edges,
    warn_if_unmatched,
    with_catalog,
    without_catalog,
)
from graphrec_torch.graph.further_edges import FurtherEdges
from graphrec_torch.graph.graph import Graph
from graphrec_torch.graph.vocabulary import TEXT
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.output.files import PathLike
from graphrec_torch.recommender import filters, lookup, pairs, saving
from graphrec_torch.recommender.arguments import (
    Data,
    Exclusions,
    Id,
    Ids,
    Progress,
    RecommendOptions,
    RelatedOptions,
    SearchOptions,
    SettingsOptions,
    SimilarOptions,
    SuggestOptions,
    WeightedIds,
    Where,
)
from graphrec_torch.recommender.listing import Filler, Listing, listing_of
from graphrec_torch.recommender.model import FALLBACKS, Model, SearchResult
from graphrec_torch.recommender.searching import as_texts
from graphrec_torch.recommender.updates import check_times, further_rows, histories_graph
from graphrec_torch.threads import thread_limit

FEWEST_SEARCHERS = 3  # a query that fewer have typed may say who they are
DEFAULT_SEARCH = Search()
_Arguments = ParamSpec("_Arguments")
_Owner = TypeVar("_Owner", bound="Recommender")
_Result = TypeVar("_Result")


def _within_threads(
    method: Callable[Concatenate[_Owner, _Arguments], _Result],
) -> Callable[Concatenate[_Owner, _Arguments], _Result]:
    @functools.wraps(method)
    def limited(self: _Owner, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        with thread_limit(self.settings.threads):
            return method(self, *args, **kwargs)

    return limited


@runtime_checkable
class Chooser(Protocol):
    """Picks an algorithm for the data, as `Auto` does."""

    def resolve(
        self,
        data: pd.DataFrame | Graph,
        recommender: "Recommender",
        progress: Progress | None = None,
    ) -> SearchResult: ...


class Recommender:
    """Recommendations from a log, by any algorithm or trained operator, on any device.

    `weights` ("count" or a column's name) and `fold_queries` say how a log becomes a graph; see
    `Graph.from_log`. `edges` are added to every graph; see `Graph.with_edges`. So is a `catalog`;
    see `fit`. Other keywords, such as `backend` and `memory`, are the engine's `Settings`.

    All that a fit makes is one immutable `model`. An update makes the next and swaps it in, and
    each call reads it once, so calls may come from any threads at any time.
    """

    def __init__(
        self,
        algorithm: Algorithm | Chooser | nn.Module | str | Mapping[str, object] = Diffusion(),  # noqa: B008  (it is frozen)
        device: str | torch.device = "auto",
        *,
        weights: str | None = None,
        fold_queries: bool = True,
        edges: FurtherEdges | None = None,
        catalog: CatalogLike | None = None,
        **settings: Unpack[SettingsOptions],
    ):
        check_choice("fold_queries", fold_queries, (True, False))
        # An operator may go on training, so each fit takes it as it is then.
        self._asked: Algorithm | Chooser | nn.Module = (
            algorithm
            if isinstance(algorithm, Chooser | nn.Module)
            else Algorithm.from_config(algorithm)
        )
        self.device, self.settings = choose_device(device), _settings(settings)
        self.weights, self.fold_queries = weights, fold_queries
        self.edges = {key: as_frame(given) for key, given in (edges or {}).items()}
        self.edges |= catalog_edges(catalog)
        self._model: Model | None = None
        self._updating = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_updating"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _updating=threading.RLock())

    @property
    def choice(self) -> SearchResult | None:
        """What a search, as by `Auto`, found."""
        return model.choice if (model := self._model) else None

    @property
    def algorithm(self) -> Algorithm | Chooser | nn.Module:
        """The algorithm in use. After a fit with `Auto`, the one that it chose."""
        return model.algorithm if (model := self._model) else self._asked

    @property
    def model(self) -> Model:
        """The fitted model, which speaks in the graph's positions."""
        if self._model is None:
            raise InputError("This Recommender has no data yet. Call fit(log) first.")
        return self._model

    @property
    def graph(self) -> Graph:
        return self.model.graph

    @_within_threads
    def graph_of(self, data: Data) -> Graph:
        """The graph that `fit` would use for a log, a graph or a users × items matrix."""
        reading: dict[str, Any] = {"weights": self.weights, "fold_queries": self.fold_queries}
        if is_table(data):
            data = Graph.from_log(as_log(data), **reading)
        elif not isinstance(data, Graph):
            data = Graph(data, **reading)
        elif self.weights not in (None, data.weights):
            raise InputError(
                f"weights={self.weights!r} says how to read a log, but this Graph was made with "
                f"weights={data.weights!r}. Pass it to Graph.from_log instead."
            )
        graph = data.with_edges(self.edges)
        if any(name in self.edges for name in CATALOG_EDGES):
            warn_if_unmatched(graph)
        return graph.to(self.device)

    @_within_threads
    def fit(
        self, data: Data, progress: Progress | None = None, *, catalog: CatalogLike | None = None
    ) -> Self:
        """Start anew from a log, a `Graph`, or a users × items matrix in any form that it takes.

        A `catalog` is a table or a file of the items' titles, categories and tags; see
        `as_catalog`. A search, as by `Auto`, calls `progress` with its trials done and their total.
        """
        data, reader = as_frame(data), self
        if catalog is not None:
            reader = copy.copy(self)
            others = {key: edges for key, edges in self.edges.items() if key not in CATALOG_EDGES}
            reader.edges = others | catalog_edges(catalog)
            data = without_catalog(data) if isinstance(data, Graph) else data
        algorithm, choice, graph = self._asked, None, reader.graph_of(data)
        if isinstance(algorithm, Chooser):
            choice = algorithm.resolve(
                data if isinstance(data, pd.DataFrame) else graph, reader, progress
            )
            algorithm = choice.algorithm
        model = Model(Algorithm.from_config(algorithm), Hops(graph, settings=self.settings), choice)
        with self._updating:
            self._model = model
        return self

    @_within_threads
    def partial_fit(
        self,
        log: TableLike | PathLike | None = None,
        *,
        catalog: CatalogLike | None = None,
        window: Duration | None = None,
    ) -> Self:
        """Add rows, to get the graph that `fit` would make of them and the earlier ones.

        A trained operator takes rows only if it has learned nothing but an algorithm's numbers.
        A file or a raw table is read as the first log was: by its columns, `min_rating` and so on.
        With a `window` such as "90d", rows that much older than the latest are then forgotten.
        The items of a `catalog` get its rows in place of any that they had, and others keep theirs.
        """
        if log is catalog is window is None:
            raise InputError("partial_fit needs new rows, or a catalog=.")
        log = pd.DataFrame() if log is None else as_frame(log)
        if not isinstance(log, pd.DataFrame | str | os.PathLike):
            raise InputError(
                f"partial_fit takes new rows, as a table or a file; not a {type(log).__name__}. "
                "For a whole new matrix, call fit."
            )
        seconds = None if window is None else parse_duration("window", window)
        with self._updating:
            if self._model is None:
                if not isinstance(log, pd.DataFrame):
                    raise InputError(
                        "A first log says how files are read. Call fit(read_log(...))."
                    )
                self.fit(log, catalog=catalog)
                log, catalog = log[:0], None
            graph = self.graph if catalog is None else with_catalog(self.graph, catalog)
            if not isinstance(log, pd.DataFrame) or len(log):
                rows = further_rows(graph, log)
                if self.model.algorithm.needs_times:
                    check_times(rows)
                graph = graph.extended(rows)
            if catalog is not None:
                warn_if_unmatched(graph)
            if seconds is not None:
                latest = pd.Timestamp.now("UTC")  # without times, it is refused
                if graph.last_time is not None:
                    latest = end_of_log(graph.events["time"])
                graph = graph.without(before=latest - pd.Timedelta(seconds=seconds))
            return self._moved_to(graph, from_scratch=False)

    @_within_threads
    def forget(
        self, users: Ids | None = None, items: Ids | None = None, before: Moment | None = None
    ) -> Self:
        """Become the model of a fresh fit without these users' rows, or any `before` a time.

        The items' clicks go too, but not the searches that led to them. Ids that nothing refers to
        any longer are gone, from a saved file too. Unknown ids are counted in a warning.
        """
        if users is items is before is None:
            raise InputError("forget needs users=, items= or before=, to say what goes.")
        with self._updating:
            graph, named = self.graph, {}
            for layer, ids in (("users", users), ("items", items)):
                positions = lookup.locate(graph, layer, [] if ids is None else ids, "skip").cpu()
                if unknown := int((positions < 0).sum()):
                    count = f"{unknown:,} of the {len(positions):,} {layer} to forget"
                    warnings.warn(f"The model does not know {count}.", stacklevel=3)
                named[layer] = graph.ids(layer).take(positions[positions >= 0].numpy())
            return self._moved_to(graph.without(**named, before=before), from_scratch=True)

    def _moved_to(self, graph: Graph, from_scratch: bool) -> Self:
        if graph is not (model := self.model).graph:
            hops = Hops(graph, settings=self.settings)
            if not from_scratch:
                derived.hand_on(model.hops, hops)
            self._model = Model(for_any_graph(model.algorithm), hops, model.choice)
        return self

    @_within_threads
    def recommend(
        self, users: Ids | None = None, k: int = 10, **options: Unpack[RecommendOptions]
    ) -> pd.DataFrame:
        """`user_id, item_id, score, rank` for the users in the order given, or for all.

        The options are those of `recommendations`.
        """
        return self.recommendations(users, k, **options).to_frame()

    @_within_threads
    def recommendations(
        self,
        users: Ids | None = None,
        k: int = 10,
        *,
        history: TableLike | PathLike | None = None,
        items: WeightedIds | None = None,
        where: Where | None = None,
        exclude: Exclusions | None = None,
        exclude_seen: bool = True,
        unknown: str = "error",
        fill: str | None = None,
    ) -> Listing:
        """The lists that `recommend` returns, ready to be streamed or written block by block.

        `items` is an allow-list, or maps the allowed items to factors for their scores. `where`
        allows only items with certain attributes, as in `{"brand": ["Acme", "Zenith"]}`. `exclude`
        bars a list of items for all, or pairs given as a table or as a mapping from users to items.
        An unknown id is an error, unless `unknown` is "skip", or a fallback for such users:
        "popular" or "trending". `fill` names one to pad short lists; padding has score 0 and
        `filled` true. With a `history`, the lists are for that log's users, from their rows there.
        """
        lookup.check_unknown(unknown, fallbacks=True)
        check_choice("exclude_seen", exclude_seen, (True, False))
        model = self.model
        source = model.graph if history is None else histories_graph(model.graph, history)
        positions, ids = lookup.owners(source, "users", users, unknown, fallbacks=True)
        histories: Histories = InGraph(model.hops, positions)
        if history is not None:
            histories = InOtherLog.of(Hops(source), positions, model.hops)
        allowed = filters.allow_list(model.graph, items, unknown, where)
        seen = histories.seen() if exclude_seen else _nothing(model, len(ids))
        profiles, owners = model.profiles(histories), ("user_id", ids)
        excluded, allowed = filters.exclusions(model.graph, exclude, owners, seen, allowed)
        listing = listing_of(model, model.engine, profiles, k, excluded, allowed, owners, fill=fill)
        if unknown in FALLBACKS and unknown != fill and positions is not None:
            listing.fillers.insert(0, Filler(unknown, model.fallback(unknown), positions < 0))
        return listing

    @_within_threads
    def recommend_for(
        self,
        items: WeightedIds | None = None,
        queries: WeightedIds | None = None,
        k: int = 10,
        *,
        allowed: WeightedIds | None = None,
        where: Where | None = None,
        exclude: Exclusions | None = None,
        exclude_seen: bool = True,
        unknown: str = "error",
        fill: str | None = None,
    ) -> pd.DataFrame:
        """`item_id, score, rank` for a visitor, whose history is lists or {id: weight} mappings.

        They are in order, the earliest first. The items given count as seen. A query that the log
        lacks stands for those like it; other unknown ids are skipped, with a warning.
        """
        lookup.check_unknown(unknown, fallbacks=True)
        graph = (model := self.model).graph
        if model.layers == {"users"}:
            raise model.algorithm.meaningless("recommend_for", "knows only the users of its graph")
        searched = lookup.visits(model.hops, "queries", queries if model.uses_queries else None)
        visitor = Visitor(model.hops, lookup.visits(model.hops, "items", items), searched)
        seen = visitor.seen() if exclude_seen else _nothing(model, 1)
        barred = filters.exclusions(
            graph, exclude, None, seen, filters.allow_list(graph, allowed, unknown, where)
        )
        profile = model.profiles(visitor)
        return listing_of(model, model.engine, profile, k, *barred, None, fill=fill).to_frame()

    def similar_items(
        self, items: Ids | None = None, k: int = 10, **options: Unpack[SimilarOptions]
    ) -> pd.DataFrame:
        """`source_item_id, item_id, score, rank`: the items most like each one given, or all."""
        return self.similarities(items, k, **options).to_frame()

    @_within_threads
    def similarities(
        self,
        items: Ids | None = None,
        k: int = 10,
        *,
        allowed: WeightedIds | None = None,
        where: Where | None = None,
        exclude: Exclusions | None = None,
        unknown: str = "error",
        fill: str | None = None,
    ) -> Listing:
        """The lists that `similar_items` returns, ready to be streamed or written."""
        lookup.check_unknown(unknown)
        model = self.model
        engine, count = model.similar, len(model.graph.ids("items"))
        positions, ids = lookup.owners(model.graph, "items", items, unknown)
        if positions is None:
            positions = torch.arange(count, device=self.device)
        each, owners = Csr.one_hot(positions, count), ("source_item_id", ids)
        mask = filters.allow_list(model.graph, allowed, unknown, where)
        barred = filters.exclusions(model.graph, exclude, owners, each, mask)
        return listing_of(model, engine, each, k, *barred, owners, fill=fill)

    @_within_threads
    def search(
        self, queries: Ids | None = None, k: int = 10, **options: Unpack[SearchOptions]
    ) -> pd.DataFrame:
        """`query, item_id, score, rank` for any texts, or for all of the log's queries.

        The options are those of `searches`.
        """
        return self.searches(queries, k, **options).to_frame()

    @_within_threads
    def searches(
        self,
        queries: Ids | None = None,
        k: int = 10,
        *,
        user: Id | None = None,
        allowed: WeightedIds | None = None,
        where: Where | None = None,
        exclude: Exclusions | None = None,
        unknown: str = "error",
        fill: str | None = None,
        settings: Search = DEFAULT_SEARCH,
    ) -> Listing:
        """The lists that `search` returns, ready to be streamed or written.

        They follow `settings`, whatever the model's algorithm is. A `user`'s history tilts their
        order; with `unknown="skip"`, that of an unknown user does not.
        """
        lookup.check_unknown(unknown)
        graph, searcher = (model := self.model).graph, model.searcher(settings)
        texts = lookup.texts(graph, queries)
        mask = filters.allow_list(graph, allowed, unknown, where)
        if user is not None:
            tilt = searcher.tilt(lookup.locate(graph, "users", [user], unknown))
            mask = tilt if mask is None else tilt * mask
        owners, profiles = ("query", pa.array(texts, TEXT)), searcher.profiles(texts)
        barred = filters.exclusions(graph, exclude, owners, _nothing(model, len(texts)), mask)
        return listing_of(
            model, searcher.engine, profiles, k, *barred, owners, fill=fill, search=settings
        )

    @_within_threads
    def explain_search(
        self, query: str, item: Id, *, settings: Search = DEFAULT_SEARCH
    ) -> pd.DataFrame:
        """`through, text, contribution`: the parts of a search's score, the largest first.

        A part comes through the query's "own clicks", or from a piece of its `text` through another
        "query" or the item's "title", "description" or "attribute".
        """
        model = self.model
        target = int(lookup.locate(model.graph, "items", [item], None))
        return model.searcher(settings).explanation(as_texts([query])[0], target)

    def related_queries(
        self, queries: Ids | None = None, k: int = 10, **options: Unpack[RelatedOptions]
    ) -> pd.DataFrame:
        """`source_query, query, score, rank`: other queries that lead to the same items."""
        return self.relations(queries, k, **options).to_frame()

    @_within_threads
    def relations(
        self,
        queries: Ids | None = None,
        k: int = 10,
        *,
        exclude: Exclusions | None = None,
        min_users: int = FEWEST_SEARCHERS,
        settings: Search = DEFAULT_SEARCH,
    ) -> Listing:
        """The lists that `related_queries` returns, ready to be streamed or written.

        Only queries that at least `min_users` have typed are listed.
        """
        graph, common = (model := self.model).graph, model.common_queries(min_users)
        searcher, texts = model.searcher(settings), lookup.texts(graph, queries)
        owners, profiles = ("source_query", pa.array(texts, TEXT)), searcher.profiles(texts)
        own = searcher.own_queries(texts).to(graph.device)
        barred = filters.exclusions(graph, exclude, owners, own, common, "queries")
        return listing_of(
            model, searcher.relating, profiles, k, *barred, owners, "queries", search=settings
        )

    def suggest_queries(
        self, users: Ids | None = None, k: int = 10, **options: Unpack[SuggestOptions]
    ) -> pd.DataFrame:
        """`user_id, query, score, rank`: queries that the users have not tried yet."""
        return self.suggestions(users, k, **options).to_frame()

    @_within_threads
    def suggestions(
        self,
        users: Ids | None = None,
        k: int = 10,
        *,
        exclude: Exclusions | None = None,
        unknown: str = "error",
        min_users: int = FEWEST_SEARCHERS,
    ) -> Listing:
        """The lists that `suggest_queries` returns, ready to be streamed or written.

        Only queries that at least `min_users` have typed are shown to others.
        """
        lookup.check_unknown(unknown)
        model = self.model
        engine, common = model.suggesting, model.common_queries(min_users)
        positions, ids = lookup.owners(model.graph, "users", users, unknown)
        profiles, own = model.profiles(positions), model.history("queries", positions)
        barred = filters.exclusions(model.graph, exclude, ("user_id", ids), own, common, "queries")
        return listing_of(model, engine, profiles, k, *barred, ("user_id", ids), "queries")

    @_within_threads
    def score(self, users: Ids, items: Ids, *, unknown: str = "error") -> pd.DataFrame:
        """`user_id, item_id, score` for each pair, seen or not, with the score's own sign."""
        lookup.check_unknown(unknown)
        model = self.model
        rows = lookup.locate(model.graph, "users", users, unknown)
        columns = lookup.locate(model.graph, "items", items, unknown)
        return pairs.scores(model, rows, columns)

    @_within_threads
    def explain(self, user: Id, item: Id) -> pd.DataFrame:
        """The past items or queries behind a score, the largest first. Contributions sum to it.

        The columns are `item_id` or `query`, then `contribution`. A blend can have both, and a
        row with neither for its popular part. `attribute` names what two items have in common.
        """
        model = self.model
        position = lookup.locate(model.graph, "users", [user], None)
        target = int(lookup.locate(model.graph, "items", [item], None))
        return pairs.explanation(model, position, target)

    @_within_threads
    def save(self, path: PathLike) -> None:
        """Write the graph, the algorithm, what it derived and the settings, atomically."""
        saving.save(path, self.model, self.settings)

    @classmethod
    def load(
        cls,
        path: PathLike,
        device: str | torch.device = "auto",
        **settings: Unpack[SettingsOptions],
    ) -> Self:
        """Open a saved model on any device. `settings` replace those that it was saved with.

        Loading imports nothing, so an algorithm of your own must have been defined or imported.
        """
        with thread_limit(_settings(settings).threads):
            algorithm, graph, saved, arrays = saving.load(path)
        reading = {"weights": graph.weights, "fold_queries": graph.fold_queries}
        loaded = cls(algorithm, device, **{**reading, **saved, **settings})
        with thread_limit(loaded.settings.threads):
            derived.restore(hops := Hops(graph.to(loaded.device), settings=loaded.settings), arrays)
            loaded._model = Model(algorithm, hops)
        return loaded

    def __repr__(self) -> str:
        if model := self._model:
            return f"Recommender({model.algorithm}, {model.graph})"
        return f"Recommender({self._asked}, not fitted, device={self.device})"


def _settings(given: SettingsOptions) -> Settings:
    for key in given:
        check_choice("A setting", key, [field.name for field in dataclasses.fields(Settings)])
    return Settings(**given)


def _nothing(model: Model, count: int) -> Csr:
    return Csr.empty(count, len(model.graph.ids("items")), model.graph.device)
