"""Which column holds the users, the items, the queries and so on."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from graphrec_torch.errors import InputError

Column = str | int | bool | None
"""A name or a position from 0; or True to require it, False to ignore it, None to look for it."""

Aliases = Mapping[str, Sequence[str]]
"""For each role, further names or positions to look for before the usual names."""

Tiers = Sequence[frozenset[str]]
"""The usual names for one role. An earlier tier wins, and a tie within a tier is ambiguous."""


def _tiers(*tiers: str) -> Tiers:
    return [frozenset(tier.split()) for tier in tiers]


def _with_id(stems: str) -> str:
    return " ".join(f"{stem}id" for stem in stems.split())


_USERS = "customer visitor member client account person reviewer listener viewer reader player anon"
_ITEMS = (
    "movie film video product artist track song book article business venue location place poi "
    "game app anime news recipe content document doc page listing"
)
USER = _tiers(
    "userid",
    "user uid users userids useridx",
    _with_id(_USERS),
    f"{_USERS} username",
    "sessionid session",
)
ITEM = _tiers(
    "itemid",
    "item iid items itemids itemidx",
    f"{_with_id(_ITEMS)} sku asin isbn stockcode",
    f"{_ITEMS} itemname clickurl",
)
QUERY = _tiers(
    "query",
    "queries querytext querystring search searchquery searchtext searchterm searchterms keyword",
    "queryid qid keywordid keywords",
    "tag tagvalue tagname",
    "tagid",
)
TIMESTAMP = _tiers(
    "timestamp",
    "datetime ts eventtime eventtimestamp clicktime querytime searchtime unixtime unixreviewtime "
    "searchsessiontimestamp timestampms timems",
    "createdat clickedat ratedat watchedat viewedat eventdate invoicedate",
    "date",
    "time",
)
RATING = _tiers("rating", "ratings stars overall bookrating", "score")
WEIGHT = _tiers("weight", "weights count plays playcount clicks clickcnt quantity")
TITLE = _tiers(
    "title",
    " ".join(f"{stem}title {stem}name" for stem in f"item {_ITEMS}".split()),
    "name tagvalue",
)
ID = _tiers("id ids")
TITLED = [*ITEM[:3], *ID, *ITEM[3:], *_tiers("tagid queryid")]


def plain(name: str) -> str:
    """`User ID`, `userId` and RecBole's `user_id:token` are all `userid`."""
    return re.sub(r":(token|float)$|[\W_]", "", name.casefold())


class NoColumnError(InputError):
    """A table lacks the column for a role."""

    role: str


@dataclass(frozen=True)
class Role:
    """What a column is wanted for, and what the caller said about it.

    In a file that goes with a log, `aliases` are the log's name and position for the column.
    """

    usual: Tiers
    asked: Column = None
    aliases: Sequence[str] | None = None

    @property
    def tiers(self) -> Tiers:
        return [frozenset(map(plain, self.aliases or ())) - {""}, *self.usual]

    @property
    def is_named(self) -> bool:
        return not isinstance(self.asked, bool | None)

    def matches(self, names: Sequence[str]) -> list[int]:
        """The positions that fit best."""
        asked = str(self.asked)
        if self.is_named and asked in names:
            return [at for at, name in enumerate(names) if name == asked]
        if re.fullmatch(r"-?\d+", asked):
            return [int(asked)] if 0 <= int(asked) < len(names) else []
        for tier in [frozenset([plain(asked) or asked])] if self.is_named else self.tiers:
            if found := [at for at, name in enumerate(names) if plain(name) in tier]:
                return found
        return []


def aliased(roles: Mapping[str, Role], aliases: Aliases | None) -> dict[str, Role]:
    return {key: replace(role, aliases=(aliases or {}).get(key)) for key, role in roles.items()}


def has_ratings(names: Collection[str]) -> bool:
    return len(Role(RATING).matches(list(names))) == 1


def names_the_ids(cells: Sequence[str]) -> bool:
    return count_known({"user": Role(USER), "item": Role(ITEM)}, cells) == 2


def count_known(roles: Mapping[str, Role], cells: Sequence[str]) -> int:
    """How many of a row's cells name a role, as a header's do."""
    known = {name for role in roles.values() for tier in role.tiers for name in tier}
    known |= {plain(str(role.asked)) for role in roles.values() if role.is_named}
    return sum(name in known and not name.isdecimal() for name in set(map(plain, cells)) - {""})


def find_columns(roles: Mapping[str, Role], names: Sequence[str], table: str) -> dict[str, int]:
    """The position of each role's column. The named choose first.

    A column fills one role, except that a rating may also be the weight.
    """
    found: dict[str, int] = {}
    for key, role in sorted(roles.items(), key=lambda pair: not pair[1].is_named):
        if role.asked is False:
            continue
        taken = {at for other, at in found.items() if {key, other} != {"rating", "weight"}}
        matches = [at for at in role.matches(names) if at not in taken]
        if len(matches) == 1:
            found[key] = matches[0]
        elif len(matches) > 1 and (role.asked is not None or key == "query"):
            tied = " and ".join(f"{names[at]} (position {at})" for at in matches)
            raise InputError(f"{table} has {tied}. Say which is the {key} with data.{key}.")
    for key, role in roles.items():
        if key not in found and role.asked is not None and role.asked is not False:
            spare = [name for at, name in enumerate(names) if name and at not in found.values()]
            error = NoColumnError(_no_column(table, key, role, names, spare))
            error.role = key
            raise error
    return found


def _no_column(table: str, key: str, role: Role, names: Sequence[str], spare: list[str]) -> str:
    listed = ", ".join(name[:40] for name in names[:30]) + (" ..." if len(names) > 30 else "")
    if role.is_named and role.matches(names):
        return f"data.{key}={role.asked} names a column of {table} that has another role."
    lacks = f"column {role.asked} (data.{key})" if role.is_named else f"{key} column"
    way_out = f"Name it with data.{key}={spare[0][:40]}" if spare else "Add one"
    if role.aliases is not None:
        way_out = f"Give it a column called {key}"
    if key == "query" and not role.is_named:
        way_out += ", or use algo=diffusion"
    return f"{table} has no {lacks}. Its columns: {listed}. {way_out}."


_RATING = re.compile(r"-?(\d|10)([.,]\d+)?")
_TIME = re.compile(r"-?\d{9,13}(\.\d*)?|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b.*|\d{4}-\d\d-\d\dT.*")
_SEVERAL_IDS = re.compile(r"\d+([ ,;]+\d+)+")


def guess_names(rows: Sequence[Sequence[str]]) -> list[str] | None:
    """Names for a log with no header, if it is plainly user, item[, rating][, timestamp]."""
    kinds = []
    for at in range(len(rows[0])):
        cells = [row[at] for row in rows if at < len(row) and row[at]]
        if not cells:
            kinds.append("")
        elif at < 2:
            dated = all(_TIME.fullmatch(cell) and not cell.isdecimal() for cell in cells)
            if dated or any(map(_SEVERAL_IDS.fullmatch, cells)):
                return None
            kinds.append(("user", "item")[at])
        elif all(map(_RATING.fullmatch, cells)) and "rating" not in kinds:
            kinds.append("rating")
        elif all(map(_TIME.fullmatch, cells)) and "timestamp" not in kinds:
            kinds.append("timestamp")
        else:
            return None
    return kinds if kinds[:2] == ["user", "item"] else None
