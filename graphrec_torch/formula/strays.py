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
    early, late = int(len(known) * EARLIEST_SHARE), len(known) - 1 - int(len(known) * MOST_STRAYS)
    known = np.partition(known, [early, late])
    latest = np.sort(known[late:])
    gaps, lengths = np.diff(latest), latest[:-1] - known[early]
    breaks = np.flatnonzero((gaps > np.maximum(lengths, SHORTEST_GAP)) & lengths.astype(bool))
    end = pd.Timestamp(latest[breaks[0] if len(breaks) else -1], tz="UTC")
    if len(breaks):
        warnings.warn(
            f"The log is taken to end on {end:%Y-%m-%d}, because only {len(gaps) - breaks[0]:,} of "
            f"its times lie far later, up to {pd.Timestamp(latest[-1]):%Y-%m-%d}. Check them.",
            stacklevel=2,
        )
    return end
