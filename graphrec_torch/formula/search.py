"""From any text to the items that it asks for."""

from dataclasses import dataclass

import numpy as np

from graphrec_torch.errors import InputError, check_choice, check_number
from graphrec_torch.formula.decay import check_decay, half_life_seconds
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.profile import column_slice
from graphrec_torch.formula.query_clicks import query_clicks, summed
from graphrec_torch.formula.texts import TEXT_LAYERS, Texts
from graphrec_torch.formula.timeline import SMALLEST_FACTOR
from graphrec_torch.graph.events import counted
from graphrec_torch.operators import Operator, Sparse, Sum

TAIL = 4  # clicks fade as age^-TAIL, so that an old query still has a best item
OTHER_TEXT = 0.25  # a description or an attribute, relative to a title


@dataclass(frozen=True)
class Search:
    """The settings of a search. A text's scores are the sum of two walks.

    A known query leads to its own clicks. Then `backoff` clicks are shared among the text's pieces,
    and each piece passes its share on to the items in proportion to their clicks after the queries
    that hold it. An item whose title holds it counts as `titles` clicks more.

    With `recency` and times, a click counts half at the age `half_life`, such as "7d". By default
    that is the age below which a `share` of the edges lie. A query keeps its number of clicks, and
    only shares them anew. For a `user`, scores grow by up to the factor 1 + `personal`.
    """

    backoff: float = 1.0
    titles: float = 4.0
    recency: bool = True
    half_life: str | None = None
    share: float = 0.1
    personal: float = 1.0

    def __post_init__(self) -> None:
        for name in ("backoff", "titles", "personal"):
            check_number(name, getattr(self, name), 0, 1e6)
        check_choice("recency", self.recency, (True, False))
        check_decay(self)

    def terms(self, hops: Hops) -> dict[str, Operator]:
        """The walks from a profile to the items, by the layer that each passes through.

        A profile has a column for each known query, and then one for each known piece of text.
        """
        texts, queries = Texts.of(hops), len(hops.graph.ids("queries"))
        if not texts.holders:
            raise InputError(
                "There is nothing to search: the log has no queries, and there is no catalog. "
                "Name the queries' column with data.query, or give titles with data.catalog."
            )
        onward = {layer: self._to_items(hops, layer) for layer in texts.holders}
        reach = Sum(*(texts.holders[layer] @ onward[layer] for layer in onward))
        width = queries + len(texts.pieces)
        shared = column_slice(queries, len(texts.pieces), width, hops.like) @ reach.degree(-1)
        reached = {layer: self.backoff * shared @ texts.holders[layer] for layer in onward}
        if "queries" in onward:
            kept = query_clicks(hops).degree() @ onward["queries"].degree(-1)
            reached["queries"] += column_slice(0, queries, width, hops.like) @ kept
        return {layer: reached[layer] @ onward[layer] for layer in onward}

    def _to_items(self, hops: Hops, layer: str) -> Operator:
        if layer == "queries":
            return self._clicks(hops)
        return self.titles * (1 if layer == "titles" else OTHER_TEXT) * hops[TEXT_LAYERS[layer]].T

    def _clicks(self, hops: Hops) -> Sparse:
        if not self.recency or (hops.graph.last_time is None and self.half_life is None):
            return query_clicks(hops)
        ages = hops.timeline.event_ages() / half_life_seconds(hops, self.half_life, self.share)
        faded = np.maximum((1 + (2 ** (1 / TAIL) - 1) * ages) ** -TAIL, SMALLEST_FACTOR)
        weights = counted(hops.graph.events, clicks=True)[1]
        return summed(hops, faded if weights is None else faded * weights)
