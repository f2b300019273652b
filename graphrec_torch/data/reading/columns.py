"""Which column holds the users, the items, the queries and so on."""

import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from graphrec_torch.errors import InputError
from graphrec_torch.output.tables import NULL_WORDS

Column = str | int | bool | None
"""A name or a position from 0; or True to require it, False to ignore it, None to look for it."""

Aliases = Mapping[str, Sequence[str]]
"""For each role, further names or positions to look for before the usual names."""

Values = Sequence[Sequence[str]]
"""For each column, the first cells that are not empty."""

Tiers = Sequence[frozenset[str]]
"""The usual names for one role. An earlier tier wins, and a tie within a tier is ambiguous."""


def _tiers(*tiers: str) -> Tiers:
    return [frozenset(tier.split()) for tier in tiers]


def _with_id(stems: str) -> str:
    return " ".join(f"{stem}id" for stem in stems.split())


_USERS = "customer visitor member client account person reviewer listener viewer reader player anon"
_ITEMS = "movie film video product artist track song book article business venue game anime recipe"
# These name the item in some logs, and in others where or how the event took place.
_WEAK_ITEMS = "location place poi app news content document doc page listing"
USER = _tiers(
    "userid",
    "user uid users userids useridx",
    _with_id(_USERS),
    f"{_USERS} username",
    "userpseudoid anonymousid distinctid",
    "sessionid session",
)
ITEM = _tiers(
    "itemid",
    "item iid items itemids itemidx",
    f"{_with_id(_ITEMS)} sku asin isbn stockcode",
    f"{_ITEMS} itemname clickurl",
    _with_id(_WEAK_ITEMS),
    _WEAK_ITEMS,
)
_WEAK = USER[-1] | ITEM[-2] | ITEM[-1]
QUERY = _tiers(
    "query",
    "queries querytext querystring search searchquery searchtext searchterm searchterms keyword",
    "queryid qid keywordid keywords",
    "tag tagvalue tagname",
    "tagid",
)
TIMESTAMP = _tiers(
    "timestamp",
    "datetime ts eventtime eventtimestamp clicktime unixtime unixreviewtime timestampms timems",
    "querytime searchtime searchsessiontimestamp",
    "createdat clickedat ratedat watchedat viewedat eventdate invoicedate",
    "date",
    "time",
)
RATING = _tiers("rating", "ratings stars overall bookrating", "score")
WEIGHT = _tiers("weight", "weights count plays playcount clicks clickcnt quantity")
EVENT = _tiers(
    "eventtype eventname actiontype behaviortype behaviourtype interactiontype activitytype",
    "event action behavior behaviour interaction activity feedback",
    "type kind",
)
# A column of 0 and 1 that says whether the user took any interest.
OUTCOME = _tiers(
    "clicked click isclick isclicked clk",
    "label target converted conversion purchased bought booked isbooking watched engaged",
)
TITLE = _tiers(
    "title",
    " ".join(f"{stem}title {stem}name" for stem in f"item {_ITEMS} {_WEAK_ITEMS}".split()),
    "name tagvalue",
)
ID = _tiers("id ids")
TITLED = [*ITEM[:3], ITEM[4], *ID, ITEM[3], ITEM[5], *_tiers("tagid queryid")]

# Words that suggest a role, in a name that is none of the usual ones.
_HINTS = {
    "user": f"user {_USERS} shopper buyer cust usr subscriber student guest",
    "item": f"item {_ITEMS} sku prod bought purchased",
    "query": "query search keyword term phrase typed q",
    "rating": "rating rate score stars grade vote value",
    "weight": "weight count plays quantity qty amount value duration seconds",
    "event": "event action type",
}
# Words that make a column a property of a user or an item, and not its id.
_PROPERTIES = "agent age gender country city type category group brand price count title name rank"


def plain(name: str) -> str:
    """`User ID`, `userId` and RecBole's `user_id:token` are all `userid`."""
    return re.sub(r":(token|float)$|[\W_]", "", name.casefold())


class ColumnError(InputError):
    """A role's column is not clear. `asking` words that anew, given each column's first values."""

    role: str
    table: str
    asking: Callable[[Values], str]


class NoColumnError(ColumnError):
    """A table lacks the column for a role."""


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
            raise _error(ColumnError, key, table, partial(_tie, table, key, names, matches))
    usual = [*USER, *ITEM, *QUERY, *TIMESTAMP, *RATING, *WEIGHT[:1], *EVENT]
    used = {at for key, at in found.items() if key != "outcome"}  # only values can confirm that
    spare = [at for at, name in enumerate(names) if name and at not in used]
    unknown = [at for at in spare if not Role(usual).matches([names[at]])]
    for key, role in roles.items():
        if key not in found and role.asked is not None and role.asked is not False:
            asking = partial(_no_column, table, key, role, names, unknown)
            raise _error(NoColumnError, key, table, asking)
        name = plain(names[found[key]]) if key in found else ""
        is_weak = name in _WEAK and not role.is_named and name not in role.tiers[0]
        if is_weak and (rivals := [at for at in unknown if _hints_at(key, names[at])]):
            asking = partial(_tie, table, key, names, rivals, weak=names[found[key]])
            raise _error(ColumnError, key, table, asking)
    return found


def setting(key: str, value: object) -> str:
    """A key and its value, ready for a shell."""
    text = f"data.{key}={value}"
    return text if re.fullmatch(r"[\w.,=:/\[\]-]+", text) else shlex.quote(text)


def described(names: Sequence[str], values: Values) -> str:
    """As in `user (ann, bob), item (lamp)`."""
    shown = [name[:40] for name in names[:30]]
    for at, cells in enumerate(values[:30]):
        few = ", ".join(cell[:24] for cell in list(dict.fromkeys(cells))[:3])
        shown[at] += f" ({few})" if few else ""
    return " ".join(", ".join(shown).split()) + (" ..." if len(names) > 30 else "")


def _error(
    kind: type[ColumnError], key: str, table: str, asking: Callable[[Values], str]
) -> ColumnError:
    error = kind(asking([]))
    error.role, error.table, error.asking = key, table, asking
    return error


def _hints_at(key: str, name: str) -> bool:
    words = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    is_property = key in ("user", "item") and words & set(_PROPERTIES.split())
    return bool(words & set(_HINTS.get(key, "").split())) and not is_property


def _supports(key: str, name: str, cells: Sequence[str]) -> bool:
    """Whether a column's name and values speak for a role. Of a time, the values are enough."""
    are_times = bool(cells) and all(map(_TIME.fullmatch, cells))
    if key in ("rating", "weight") and (are_times or not all(map(_NUMBER.fullmatch, cells))):
        return False
    return are_times if key == "timestamp" else _hints_at(key, name)


def _tie(
    table: str, key: str, names: Sequence[str], tied: list[int], values: Values, weak: str = ""
) -> str:
    repeats = len({names[at] for at in tied}) < len(tied)
    choices = [setting(key, at if repeats else names[at]) for at in tied]
    return (
        f"{table} has more than one column that may be the {key}. "
        f"Its columns: {described(names, values)}. Say which with {' or '.join(choices)}"
        + (f"; or name {weak}, if it is that." if weak else ".")
    )


def _no_column(
    table: str, key: str, role: Role, names: Sequence[str], spare: list[int], values: Values
) -> str:
    if role.is_named and role.matches(names):
        return f"data.{key}={role.asked} names a column of {table} that has another role."
    lacks = f"column {role.asked} (data.{key})" if role.is_named else f"{key} column"
    cells = {at: values[at] if at < len(values) else [] for at in spare}
    likely = [setting(key, names[at]) for at in spare if _supports(key, names[at], cells[at])]
    way_out = f"Name it with {' or '.join(likely)}" if likely else "Add one"
    if not likely and (spare or role.is_named):
        way_out = f"If one of them is that, name it with data.{key}"
    if role.aliases is not None:
        way_out = f"Give it a column called {key}"
    if key == "query" and not role.is_named:
        way_out += ", or use algo=diffusion"
    amounts = [cell for column in cells.values() for cell in column]
    if key == "item" and len(spare) > 2 and amounts and all(map(_RATING.fullmatch, amounts)):
        way_out = "It seems to have a column for each item. Make it one row an event, as by melt"
    return f"{table} has no {lacks}. Its columns: {described(names, values)}. {way_out}."


_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
_RATING = re.compile(r"-?(\d|10)([.,]\d+)?")
_TIME = re.compile(r"-?\d{9,13}(\.\d*)?|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b.*|\d{4}-\d\d-\d\dT.*")
_SEVERAL_IDS = re.compile(r"\d+([ ,;|]+\d+)+")


def holds_lists(name: str, cells: Sequence[str]) -> bool:
    """Whether cells such as `501,502` or `[a, b]` are several ids each."""
    if plain(name) in ("items", "itemids"):
        return any(re.search(r"[,;|]|\d \d", cell) for cell in cells)
    lengths = {len(re.findall(r"\d+", cell)) for cell in cells if _SEVERAL_IDS.fullmatch(cell)}
    return len(lengths) > 1 or (bool(cells) and all(re.fullmatch(r"\[.*\]", c) for c in cells))


def guess_names(rows: Sequence[Sequence[str]]) -> list[str] | None:
    """Names for a log with no header that begins with user and item.

    The others are "rating", "timestamp", or "?" for further numbers. None if it may be otherwise.
    """
    kinds = []
    for at in range(len(rows[0])):
        cells = [row[at] for row in rows if at < len(row) and row[at] not in ("", *NULL_WORDS)]
        if not cells:
            kinds.append("")
        elif at < 2:
            dated = all(_TIME.fullmatch(cell) and not _NUMBER.fullmatch(cell) for cell in cells)
            if dated or any(map(_SEVERAL_IDS.fullmatch, cells)):
                return None
            kinds.append(("user", "item")[at])
        elif all(map(_RATING.fullmatch, cells)) and "rating" not in kinds:
            kinds.append("rating")
        elif all(map(_TIME.fullmatch, cells)) and "timestamp" not in kinds:
            kinds.append("timestamp")
        elif all(map(_NUMBER.fullmatch, cells)):
            kinds.append("?")
        else:
            return None
    pairs = {tuple(row[:2]) for row in rows}
    is_shared = len({pair[-1] for pair in pairs}) < len(pairs)
    # People rate a thing once, and share their items. A second column of sessions does neither.
    repeats = len(pairs) < 0.9 * len({tuple(row[:3]) for row in rows})
    if not is_shared and ("?" in kinds or ("rating" in kinds and repeats)):
        return None
    return kinds if kinds[:2] == ["user", "item"] else None
