"""Tables about given pairs of a user and an item: their scores, and what those are made of."""

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from torch import Tensor

from graphrec_torch.algorithms.attributes import attributes_of
from graphrec_torch.errors import InputError
from graphrec_torch.graph.further_edges import column_of
from graphrec_torch.recommender.model import Model


def scores(model: Model, users: Tensor, items: Tensor) -> pd.DataFrame:
    """One user or one item pairs with all the others. A pair with position -1 is left out."""
    if len(users) != len(items) and 1 not in (len(users), len(items)):
        raise InputError(f"{len(users)} users and {len(items)} items do not make pairs.")
    users, items = torch.broadcast_tensors(users, items)
    known = (users >= 0) & (items >= 0)
    users, items = users[known], items[known]
    table = {
        "user_id": model.graph.ids("users").take(users.cpu().numpy()),
        "item_id": model.graph.ids("items").take(items.cpu().numpy()),
        "score": model.pair_scores(users, items).cpu().numpy(),
    }
    return pa.table(table).to_pandas()


def explanation(model: Model, user: Tensor, item: int) -> pd.DataFrame:
    tables = []
    for layer, (nodes, attributes, amounts) in model.contributions(user, item).items():
        ids = {} if layer == "constant" else {column_of(layer): model.graph.ids(layer).take(nodes)}
        if (attributes >= 0).any():
            ids["attribute"] = attributes_of(model.hops).names.take(
                pa.array(attributes, mask=attributes < 0)
            )
        tables.append(pa.table(ids | {"contribution": amounts}))
    table = pa.concat_tables(tables, promote_options="default")
    table = table.select(sorted(table.column_names, key="contribution".__eq__))
    order = np.argsort(-table["contribution"].to_numpy(), kind="stable")
    exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}  # beside missing ids
    return table.take(order).to_pandas(types_mapper=exact.get if len(tables) > 1 else None)
