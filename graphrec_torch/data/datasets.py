"""Named data sets: from `$GRAPHREC_DATA` if they are there, and else downloaded and checked."""

import os
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from graphrec_torch.data.catalog import read_catalog
from graphrec_torch.data.log import as_log, read_log, read_titles, source_record
from graphrec_torch.data.reading.cells import STRING, to_series
from graphrec_torch.data.reading.columns import Role
from graphrec_torch.data.reading.tables import FileOptions, read_table
from graphrec_torch.errors import InputError, check_choice
from graphrec_torch.output.files import atomic


@dataclass(frozen=True, eq=False)
class Dataset:
    """A log, with its own test split and the titles of its items and queries if it has them.

    Where there are `histories`, the test users are not in `log`: each has a history there, and its
    next item in `test`.
    """

    name: str
    log: pd.DataFrame
    test: pd.DataFrame | None = None
    titles: pd.Series | None = None
    query_titles: pd.Series | None = None
    credit: str = ""
    synthetic: bool = False
    histories: pd.DataFrame | None = None
    catalog: pd.DataFrame | None = None


@dataclass(frozen=True)
class PublicSet:
    """Where a public set's files are, and how to read them."""

    folder: str
    log: str
    credit: str
    test: str | None = None
    prefixes: str | None = None  # a test file whose rows are a history and its next item
    title_columns: tuple[str, str] | None = None  # the item and its title, in a Parquet log
    titles: tuple[str, str] | None = None  # the file and its encoding
    query_titles: tuple[str, str] | None = None
    catalog: str | None = None
    downloads: Mapping[str, str] = field(default_factory=dict)  # address -> md5
    options: Mapping[str, Any] = field(default_factory=dict)


_GROUPLENS = "https://files.grouplens.org/datasets"
_RECZOO = "https://huggingface.co/datasets/reczoo"
_MOVIELENS = "MovieLens, by GroupLens Research (Harper and Konstan 2015). For research use only."
_LIGHTGCN = "Split by He et al. 2020 (LightGCN)."
_NO_TERMS = "Its terms of use are not known."
_BY_POSITION: dict[str, Any] = {"timestamp": "position", "time_format": "s"}

PUBLIC_SETS = {
    "ml-100k": PublicSet(
        "ml-100k",
        "u.data",
        _MOVIELENS,
        titles=("u.item", "latin-1"),
        downloads={f"{_GROUPLENS}/movielens/ml-100k.zip": "0e33842e24a9c977be4e0107933c0723"},
        options={"min_rating": 3},
    ),
    "ml-1m": PublicSet(
        "ml-1m",
        "ratings.dat",
        _MOVIELENS,
        titles=("movies.dat", "latin-1"),
        downloads={f"{_GROUPLENS}/movielens/ml-1m.zip": "c4d9eecfca2ab87c1945afe126590906"},
    ),
    "ml-20m": PublicSet(
        "ml-20m",
        "ratings.csv",
        _MOVIELENS,
        titles=("movies.csv", "utf-8"),
        downloads={f"{_GROUPLENS}/movielens/ml-20m.zip": "cd245b17a1ae2cc31bb14903e1204af3"},
    ),
    "ml-1m-split": PublicSet(
        "ml-1m-split",
        "train.txt",
        f"{_MOVIELENS} Split as in Mao et al. 2021 (UltraGCN).",
        test="test.txt",
    ),
    "gowalla": PublicSet(
        "gowalla",
        "train.txt",
        f"Gowalla check-ins, collected by Cho, Myers and Leskovec 2011. {_LIGHTGCN}",
        test="test.txt",
        downloads={
            f"{_RECZOO}/Gowalla_m1/resolve/main/train.txt": "5eec1eb2edb8dd648377d348b8e136cf",
            f"{_RECZOO}/Gowalla_m1/resolve/main/test.txt": "c04e2c4bcd2389f53ed8281816166149",
        },
    ),
    "yelp2018": PublicSet(
        "yelp2018",
        "train.txt",
        f"The Yelp Dataset Challenge 2018, under Yelp's terms of use. {_LIGHTGCN}",
        test="test.txt",
        downloads={
            f"{_RECZOO}/Yelp18_m1/resolve/main/train.txt": "1b8b5d22a227e01d6de002c53d32b4c4",
            f"{_RECZOO}/Yelp18_m1/resolve/main/test.txt": "0d57d7399862c32152b045ec5d2698e7",
        },
    ),
    "lastfm": PublicSet(
        "hetrec-lastfm",
        "user_taggedartists.dat",
        "Last.fm (www.lastfm.com), collected for HetRec 2011 (Cantador, Brusilovsky and Kuflik). "
        "For non-commercial use only.",
        titles=("artists.dat", "utf-8"),
        query_titles=("tags.dat", "latin-1"),
        downloads={
            f"{_GROUPLENS}/hetrec2011/hetrec2011-lastfm-2k.zip": "296d61afe4e8632b173fc2dd3be20ce2"
        },
    ),
    "movietweetings": PublicSet(
        "movietweetings-100k",
        "ratings.dat",
        "MovieTweetings 100K (Dooms, De Pessemier and Martens 2013). MIT licence.",
        titles=("movies.dat", "utf-8"),
    ),
    "amazon-beauty": PublicSet(
        "amazon-beauty",
        "sequences.txt",
        "Amazon reviews of beauty products, collected by McAuley, Targett, Shi and van den Hengel "
        f"2015, and put in order by Zhou et al. 2020 (S3-Rec). {_NO_TERMS}",
        catalog="attributes.csv.gz",
        options={"format": "adjacency", "timestamp": "row"},
    ),
    "bestbuy-xbox": PublicSet(
        "bestbuy-xbox",
        "clicks.csv.gz",
        "Searches for Xbox games, from Best Buy and the ACM's San Francisco Bay Area chapter. "
        "The rules of their 2012 Kaggle competition apply.",
        titles=("sku_name.tsv", "utf-8"),
        catalog="sku_name.tsv",
        options={"timestamp": "click_time"},
    ),
    "diginetica-sessions": PublicSet(
        "diginetica-sessions",
        "train.csv.gz",
        "Shop sessions that DIGINETICA gave to the CIKM Cup 2016. Split by Wu et al. 2019 "
        f"(SR-GNN). {_NO_TERMS}",
        prefixes="test.csv.gz",
        options=_BY_POSITION,
    ),
    "ecomm-events": PublicSet(
        "ecomm-events",
        "events.csv.gz",
        "Shop events from Alibaba's Tianchi competition for CIKM 2019, as sampled by Xue et al. "
        f"2020 (DyHATR). {_NO_TERMS}",
    ),
    "online-retail": PublicSet(
        "online-retail",
        "onlineretail.parquet",
        "Online Retail, the invoices of a British shop (Chen, Sain and Guo 2012), from the R "
        "package onlineretail, which gives its licence as CC0.",
        title_columns=("StockCode", "Description"),
        # As a rating, the quantity keeps returns out of the graph without weighing the purchases.
        options={"rating": "Quantity", "min_rating": 1},
    ),
}
DATASETS = ("example", *PUBLIC_SETS)
_FILE_OPTIONS = ("encoding", "format", "separator", "header", "escape", "decimal", "missing")


def load_dataset(name: str, **log_options: Any) -> Dataset:
    """Load one of `DATASETS`. `log_options` are `read_log`'s; None keeps the set's default."""
    check_choice("data", name, DATASETS)
    options = {key: value for key, value in log_options.items() if value is not None}
    if name == "example":
        return _example({key: options[key] for key in options if key not in _FILE_OPTIONS})
    public = PUBLIC_SETS[name]
    folder = _local_folder(public) or _download(name, public)
    # True asks for a column without naming it, which the set has done.
    named = {key for key, value in public.options.items() if isinstance(value, str)}
    options = {key: value for key, value in options.items() if not (value is True and key in named)}
    options = {**public.options, **options}

    def titles(file: tuple[str, str] | None) -> pd.Series | None:
        present = file is not None and (folder / file[0]).is_file()
        return read_titles(folder / file[0], encoding=file[1]) if file and present else None

    dataset = Dataset(
        name,
        _named(read_log(folder / public.log, **options), name),
        read_log(folder / public.test, **options) if public.test else None,
        titles(public.titles),
        titles(public.query_titles),
        public.credit,
        catalog=named_catalog(name),
    )
    if public.prefixes:
        histories, test = _histories_and_next(folder / public.prefixes)
        dataset = replace(dataset, histories=histories, test=test)
    if public.title_columns:
        dataset = replace(dataset, titles=_usual_titles(folder / public.log, *public.title_columns))
    return dataset


def named_catalog(name: str) -> pd.DataFrame | None:
    """The catalogue that comes with a named set."""
    public = PUBLIC_SETS.get(name)
    if public is None or public.catalog is None or (folder := _local_folder(public)) is None:
        return None
    return read_catalog(file) if (file := folder / public.catalog).is_file() else None


def _histories_and_next(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each row `prefix,next` as a user of its own. The training sessions' ids are numbers."""
    roles = {name: Role([], name) for name in ("prefix", "next")}
    cells = read_table(path, roles, lambda *_: roles, FileOptions()).cells
    prefixes = to_series(cells["prefix"]).str.split()
    users = ("test-" + prefixes.index.astype(str)).astype(STRING)
    histories = pd.DataFrame({"user": users, "item": prefixes}).explode("item", ignore_index=True)
    histories = histories.astype(STRING).assign(position=histories.groupby("user").cumcount())
    test = {"user": users, "item": to_series(cells["next"]), "position": prefixes.str.len()}
    return as_log(histories, **_BY_POSITION), as_log(pd.DataFrame(test), **_BY_POSITION)


def _usual_titles(path: Path, item: str, title: str) -> pd.Series:
    """Each item's commonest title. Rarer ones are mostly remarks, such as "damaged"."""
    rows = pd.read_parquet(path, columns=[item, title]).dropna().astype(STRING)
    counts = rows.groupby([item, title]).size().sort_values(ascending=False, kind="stable")
    titles = counts.index.to_frame(index=False).drop_duplicates(item).set_index(item)[title]
    return titles.str.strip().rename("title").rename_axis("item_id")


def _example(options: dict[str, Any]) -> Dataset:
    from graphrec_torch.data.synthetic import example_log

    log, titles = example_log()
    log = _named(as_log(log, **options), "example")
    roles = {"user": "user_id", "item": "item_id", "query": "query", "timestamp": "timestamp"}
    used = {role: name for role, name in roles.items() if options.get(role) is not False}
    log.attrs["source"] = source_record(log, used, list(log.columns), {}) | {"path": "example"}
    credit = "A synthetic search log, made by a seeded generator."
    return Dataset("example", log, titles=titles, credit=credit, synthetic=True)


def _named(log: pd.DataFrame, name: str) -> pd.DataFrame:
    log.attrs["dataset"] = name  # by which `evaluate` finds the published protocol
    return log


def _local_folder(public: PublicSet) -> Path | None:
    """Files that the user put in place are not checked: copies differ in the order of rows."""
    root = os.environ.get("GRAPHREC_DATA")
    folder = Path(root or "").expanduser() / public.folder
    return folder if root and (folder / public.log).is_file() else None


def _download(name: str, public: PublicSet) -> Path:
    by_hand = f"Put {public.log} and its companions in $GRAPHREC_DATA/{public.folder}."
    if not public.downloads:
        raise InputError(f"data={name} has no download, and was not found. {by_hand}")
    import pooch

    folder = Path(os.environ.get("GRAPHREC_CACHE") or pooch.os_cache("graphrec-torch"))
    folder = folder.expanduser() / public.folder
    for address, md5 in public.downloads.items():
        try:
            file = pooch.retrieve(address, f"md5:{md5}", address.rpartition("/")[2], folder)
            if file.endswith(".zip"):
                _unpack(Path(file), public)
        except OSError as error:  # the errors of `requests` are among these
            cause = " ".join(str(error).split())
            raise InputError(f"Could not fetch {address}: {cause}. {by_hand}") from None
        except InputError:
            raise
        except ValueError:
            raise InputError(
                f"The download of {address} is corrupt: its checksum is wrong. Try again. {by_hand}"
            ) from None
    return folder


def _unpack(archive: Path, public: PublicSet) -> None:
    """Unpack the files in use beside the archive. Each appears only when it is whole."""
    titles = [file[0] for file in (public.titles, public.query_titles) if file]
    with zipfile.ZipFile(archive) as members:
        for member in members.namelist():
            target = archive.with_name(member.rpartition("/")[2] or archive.name)
            if target.name in (public.log, public.test, *titles) and not target.exists():
                with atomic(target) as temporary:
                    temporary.write_bytes(members.read(member))
