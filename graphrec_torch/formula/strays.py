"""When a log ends, if a wrong clock or a typing error has put a few rows far beyond the rest."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa

MOST_STRAYS = 0.01  # of the rows
EARLIEST_SHARE = 0.1  # left out of the log's length, since times can stray into the past too
SHORTEST_GAP = np.timedelta64(30, "D")


def end_of_log(times: pa.ChunkedArray | pa.Array) -> pd.Timestamp:
    """The last time, less a few that follow a gap longer than both the log itself and a month."""
    known = times.drop_null().to_numpy()
    kind, known = known.dtype, known.view(np.int64)  # NumPy selects among plain numbers far faster
    early, late = int(len(known) * EARLIEST_SHARE), len(known) - 1 - int(len(known) * MOST_STRAYS)
    latest = np.sort(np.partition(known, late)[late:]).view(kind)
    gaps = np.diff(latest)
    if len(breaks := np.flatnonzero(gaps > SHORTEST_GAP)):
        lengths = latest[breaks] - np.partition(known, early).view(kind)[early]
        breaks = breaks[(gaps[breaks] > lengths) & lengths.astype(bool)]
    end = pd.Timestamp(latest[breaks[0] if len(breaks) else -1], tz="UTC")
    if len(breaks):
        warnings.warn(
            f"The log is taken to end on {end:%Y-%m-%d}, because only {len(gaps) - breaks[0]:,} of "
            f"its times lie far later, up to {pd.Timestamp(latest[-1]):%Y-%m-%d}. Check them.",
            stacklevel=2,
        )
    return end
