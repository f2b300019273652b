"""Further edge sets from files, such as friendships or tags."""

from os import PathLike

import numpy as np
import pandas as pd

from graphrec_torch.data.reading import columns
from graphrec_torch.data.reading.cells import CellError, refuse, to_ids, to_numbers, to_series
from graphrec_torch.data.reading.columns import Role
from graphrec_torch.data.reading.rows import without_null_words
from graphrec_torch.data.reading.tables import FileOptions, Table, read_table
from graphrec_torch.errors import InputError

_ENDS = "source target src dst from to head tail node friend follower followee"
_NUMBERED = "user item node id"


def read_edges(
    path: str | PathLike[str], name: str = "", *, encoding: str = "utf-8", escape: str | None = None
) -> pd.DataFrame:
    """Two columns of ids and perhaps a `weight`, for `Recommender(edges={name: ...})`.

    The file is any table that `read_log` reads. Without a header, a third column is the weight.
    The words of `name`, such as item_genre, help to tell a header from a first row of ids.
    """
    words = [*_ENDS.split(), *name.split("_"), "weight"]
    numbered = [f"{word}{ending}" for word in _NUMBERED.split() for ending in "12ab"]
    own = frozenset(f"{word}{ending}" for word in words + numbered for ending in ("", "id"))
    usual = [own - {""}, *columns.USER, *columns.ITEM, *columns.QUERY, *columns.ID]

    def read(wanted: dict[str, int | str]) -> Table:
        roles = {key: Role(usual, column) for key, column in wanted.items()}
        options = FileOptions(encoding, escape=escape)
        return read_table(path, roles, lambda layout, _: roles, options, is_log=True)

    first = read({"id": 0}).parts[0]
    # A Hive folder's name is an end of the edges only if the files lack one.
    names = first.reader.names if len(first.reader.names) > 1 else first.names
    has_header = names != [str(at) for at in range(len(names))]
    weight = Role(columns.WEIGHT[:1]).matches(names) if has_header else list(range(len(names)))[2:3]
    ends = [at for at in range(len(names)) if at not in weight[:1]]
    if len(ends) != 2:
        raise InputError(
            f"{path} needs two columns of ids, and may have one called weight. "
            f"Its columns: {', '.join(names)}."
        )
    # By name where that is clear, since the parts of a table may order their columns differently.
    places = dict(zip(("source", "target", "weight"), ends + weight, strict=False))
    table = read({k: names[at] if names.count(names[at]) == 1 else at for k, at in places.items()})
    try:
        found = [
            to_ids(without_null_words(table, key, None)[0], key) for key in ("source", "target")
        ]
        for key, ids in zip(("source", "target"), found, strict=True):
            refuse(ids.isna(), ids, key, "where an id is needed.")
        if weight:
            cells = to_series(table.cells["weight"])
            found.append(numbers := to_numbers(cells, "weight"))
            refuse(~(np.isfinite(numbers) & (numbers >= 0)), cells, "weight", "is no weight.")
    except CellError as error:
        raise InputError(f"{table.place(error.row, error.role)}: {error.problem}") from None
    labels = [names[at] for at in ends] + ["weight"] * bool(weight)
    return pd.concat(found, axis=1).set_axis(labels, axis=1)
