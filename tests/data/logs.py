"""Small files for the tests of reading."""

import pandas as pd


def saved(folder, content, name="log.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def rows(log):
    return [tuple(None if pd.isna(c) else c for c in row) for row in log.itertuples(index=False)]
