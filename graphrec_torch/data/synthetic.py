"""Seeded synthetic logs, for trying the package and for timing. Accuracy on them means nothing."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphrec_torch.errors import check_choice, check_number

WORKLOADS = ("search-sample", "search-full", "ratings-20m", "shop")

_START = int(pd.Timestamp("2011-02-01", tz="UTC").timestamp())
_DURATION = 28 * 24 * 3600

# A ring: each topic shares viewers and videos with its neighbours.
_TOPICS = (  # noqa: SIM905
    "jazz piano, jazz guitar, blues guitar, rock drums, home recording, synthesizers, soldering, "
    "robot kits, python, machine learning, statistics, chess openings, logic puzzles, origami, "
    "watercolour, portrait drawing, street photography, night photography, stargazing, camping, "
    "hiking, rock climbing, trail running, yoga, meal prep, thai curry, ramen, fresh pasta, pizza, "
    "sourdough, herb gardens, beekeeping, woodworking, guitar making, folk songs, music theory"
).split(", ")
_QUERIES = ("{}", "{} for beginners", "{} tips", "{} tutorial")
_TITLES = (
    "{} in ten minutes",
    "{}: the first lesson",
    "{}: five common mistakes",
    "{} on a budget",
    "{}, one year later",
    "{}: your questions answered",
    "{} for a rainy Sunday",
    "{}: a short history",
    "{} the slow way",
    "{} masterclass",
)


def example_log(seed: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    """A small search log of an invented video site, and each video's title by its id."""
    rng = np.random.default_rng(seed)
    site = _Site(len(_TOPICS), len(_QUERIES), len(_TITLES), results=12, overlap=10, drift=1.5)
    rows = site.visit(rng, searches=rng.integers(8, 36, 400))
    queries = pa.array([query.format(topic) for topic in _TOPICS for query in _QUERIES])
    titles = [title.format(topic.capitalize()) for topic in _TOPICS for title in _TITLES]
    log = _named(rows, queries.take(rows["query"])).sort_values("timestamp", kind="stable")
    log["timestamp"] = pd.to_datetime(log["timestamp"], unit="s", utc=True)
    videos = pd.Index(_prefixed("v", pa.array(range(len(titles)))).to_pandas(), name="item_id")
    return log.reset_index(drop=True), pd.Series(titles, videos, name="title")


def workload(name: str, scale: float = 1.0, seed: int = 0) -> pd.DataFrame:
    """A log to time things on, with `scale` times the users.

    "search-full" is as large as the log of Chen et al. (1.78 million users), "search-sample" as the
    part that they evaluated on (2,893 users), and "ratings-20m" as MovieLens 20M. "shop" has an
    everyday shape: 300,000 users, 100,000 items, long ids and times.
    """
    check_choice("workload", name, WORKLOADS)
    check_number("scale", scale, low=0)
    rng = np.random.default_rng(seed)

    def scaled(count: int) -> int:
        return max(round(count * scale), 1)

    if name == "ratings-20m":
        return _ratings(rng, users=scaled(138_493), items=26_744)
    if name == "shop":
        return _shop(rng, users=scaled(300_000), items=scaled(100_000), rows=scaled(3_000_000))
    if name == "search-sample":
        topics, searches = scaled(1_500), rng.integers(6, 22, scaled(2_893))
    else:
        topics, searches = scaled(2_000), 1 + _rank(rng.random(scaled(1_780_000)), 600, 1, 2.48)
    rows = _Site(topics, queries=2_000, items=2_000, results=100).visit(rng, searches)
    return _named(rows, _prefixed("q", rows["query"]))


@dataclass(frozen=True)
class _Site:
    """A site whose queries and items are grouped in topics, all of uneven popularity."""

    topics: int
    queries: int  # in each topic
    items: int  # in each topic
    results: int  # in each query's result list, which never changes
    overlap: int = 0  # how many items of the following topics those lists draw on too
    drift: float = 0.0  # how many topics away from their favourite a user typically searches

    def visit(self, rng: np.random.Generator, searches: np.ndarray) -> pa.Table:
        """The numbered log of users who each make the given number of searches."""
        user = np.arange(len(searches)).repeat(searches)
        favourite = _rank(rng.random(len(searches)), self.topics, 20).repeat(searches)
        topic = (favourite + rng.normal(0, self.drift, len(user)).round().astype(int)) % self.topics
        whim = np.flatnonzero(rng.random(len(user)) < 0.3)
        topic[whim] = _rank(rng.random(len(whim)), self.topics, 20)
        query = topic * self.queries + _rank(rng.random(len(user)), self.queries, 1.2)
        time = _START + rng.integers(_DURATION, size=len(user))

        clicks = 1 + rng.poisson(0.8, len(user))
        user, topic, query, time = (column.repeat(clicks) for column in (user, topic, query, time))
        # Irrational strides give each place in each list a fixed, evenly spread draw.
        draw = (query * 2**0.5 + _rank(rng.random(len(user)), self.results, 2.5) * 3**0.5) % 1
        reach = self.items + self.overlap
        item = topic * self.items + _rank(draw, reach, min(30, self.items / 3))
        mishap = rng.integers(33, size=len(user))  # 0: a click without a search; 1: the reverse
        return pa.table(
            {
                "user": user,
                "query": pa.array(query, mask=mishap == 0),
                "item": pa.array(item % (self.topics * self.items), mask=mishap == 1),
                "time": time,
            }
        )


def _ratings(rng: np.random.Generator, users: int, items: int) -> pd.DataFrame:
    """Distinct pairs, with log-normal user degrees and power-law item degrees."""
    user = np.arange(users).repeat(np.ceil(rng.lognormal(4.55, 1.1, users)).astype(int))
    item = rng.permutation(items)[_rank(rng.random(len(user)), items, items / 200, 1.5)]
    pairs = np.sort(user * items + item)
    user, item = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], items)
    return pd.DataFrame({"user_id": user, "item_id": item}, copy=False)


def _shop(rng: np.random.Generator, users: int, items: int, rows: int) -> pd.DataFrame:
    """Shoppers of 200 tastes, a crawler of half the items, and loners with two items each."""
    tastes, loners = 200, users // 100
    appetite = rng.lognormal(0, 1.1, users)
    user = np.arange(users).repeat(1 + rng.multinomial(rows - users, appetite / appetite.sum()))
    item = _rank(rng.random(rows), items, 10.5)
    item = np.where(rng.random(rows) < 0.3, item, item - item % tastes + user % tastes)
    crawled, own = rng.permutation(items)[: items // 2], np.arange(2 * loners)
    user = np.concatenate([user, np.full(len(crawled), users), users + 1 + own // 2])
    item = np.concatenate([item, crawled, items + tastes + own])
    order, columns = rng.permutation(len(user)), {}
    for name, numbers in (("user_id", user), ("item_id", item)):
        names = pa.array([rng.bytes(16).hex() for _ in range(numbers.max() + 1)])
        columns[name] = names.take(numbers[order])
    times = _START + np.sort(rng.integers(90 * 24 * 3600, size=len(user)))
    return pa.table(columns | {"timestamp": times}).to_pandas()


def _rank(draws: np.ndarray, size: int, head: float, decay: float = 1.0) -> np.ndarray:
    """Turn draws from [0, 1) into ranks below `size`, with odds (head + rank) ** -decay."""
    odds = np.cumsum((head + np.arange(size, dtype=float)) ** -decay)
    return np.searchsorted(odds / odds[-1], draws, side="right")


def _named(rows: pa.Table, queries: pa.ChunkedArray) -> pd.DataFrame:
    users, items = _prefixed("u", rows["user"]), _prefixed("v", rows["item"])
    columns = {"user_id": users, "item_id": items, "query": queries, "timestamp": rows["time"]}
    return pa.table(columns).to_pandas()


def _prefixed(prefix: str, numbers: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.binary_join_element_wise(prefix, numbers.cast(pa.string()), "")
