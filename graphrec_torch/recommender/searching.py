"""A model's searches: from texts to profiles, engines and explanations."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from torch import Tensor

from graphrec_torch.algorithms import Diffusion
from graphrec_torch.engine import Engine
from graphrec_torch.formula.histories import InGraph
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.pieces import hashed, pieces
from graphrec_torch.formula.query_clicks import query_clicks
from graphrec_torch.formula.search import Search
from graphrec_torch.formula.texts import Texts
from graphrec_torch.graph.further_edges import column_of
from graphrec_torch.graph.vocabulary import TEXT, as_sequence, spelling_of
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Operator, Sum


def as_texts(queries: object) -> list[str]:
    """Whatever was typed, as valid Unicode. A missing value is the empty text."""
    given = as_sequence(queries)
    values = given.to_pylist() if isinstance(given, pa.Array | pa.ChunkedArray) else given
    return [(spelling_of(value) or "").encode(errors="replace").decode() for value in values]


class Searcher:
    """One `Search` on one graph."""

    def __init__(self, search: Search, hops: Hops):
        self.search, self.hops, self.graph = search, hops, hops.graph
        with torch.no_grad():
            self.terms = search.terms(hops)
        self.pieces, self.operator = Texts.of(hops).pieces, Sum(*self.terms.values())
        self.engine = self._engine(self.operator, hops.user_item.counts(incoming=True))

    def own_queries(self, texts: Sequence[str]) -> Csr:
        """A row for each text, with a 1 for the query that it is, if that is known."""
        found = self.graph.find("queries", texts)
        parts = np.append(0, np.cumsum(found >= 0)), found[found >= 0]
        indptr, indices = (torch.from_numpy(part.astype(np.int32)) for part in parts)
        return Csr(indptr, indices, None, len(self.graph.ids("queries")))

    def profiles(self, texts: Sequence[str]) -> Csr:
        parts = self.own_queries(texts), self.pieces.shares(texts)
        return Csr.side_by_side(parts).to(self.graph.device)

    def tilt(self, user: Tensor) -> Tensor:
        """A factor for each item, from 1 up to 1 + `personal` for the nearest to the history."""
        ((_, scores),) = self._near_history.scores(InGraph(self.hops, user).rows("items"))
        nearness = scores[0].to(self.graph.device)
        return 1 + self.search.personal * nearness / nearness.max().clamp(min=1e-30)

    def explanation(self, text: str, item: int) -> pd.DataFrame:
        profile, queries = self.profiles([text]), len(self.graph.ids("queries"))
        columns = profile.indices.long()
        labels = dict(zip(queries + self.pieces.find(hashed([text])[1]), pieces(text), strict=True))
        matches = [text if at < queries else labels[at] for at in columns.tolist()]
        target = self.hops.like.new_zeros(self.operator.shape[1])
        target[item], tables = 1, []
        for layer, term in self.terms.items():
            with torch.no_grad():
                amounts = ((term @ target)[columns] * profile.weights()).float().cpu().numpy()
            through = np.where(columns.cpu().numpy() < queries, "own clicks", column_of(layer))
            table = {"through": through, "text": pa.array(matches, TEXT), "contribution": amounts}
            tables.append(pa.table(table).filter(amounts != 0))
        return pa.concat_tables(tables).sort_by([("contribution", "descending")]).to_pandas()

    @cached_property
    def relating(self) -> Engine:
        """On from the items to the queries that led to them."""
        onward = self.operator @ query_clicks(self.hops).T.normalized()
        return self._engine(onward, self.hops.user_query.counts(incoming=True))

    @cached_property
    def _near_history(self) -> Engine:
        return self._engine(Diffusion().formula(self.hops), self.engine.popularity)

    def _engine(self, operator: Operator, popularity: Tensor) -> Engine:
        return Engine(operator, popularity, self.hops.settings)
