"""From the `KEY=VALUE` words of a command to overrides in Hydra's grammar."""

import re
from collections.abc import Callable, Iterable

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from graphrec_torch.cli.keys import GROUPS
from graphrec_torch.cli.text import escaped, exists, is_ids, is_list, is_path, is_text, may_be_off
from graphrec_torch.errors import InputError

_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_INTERPOLATION = r"\$\{(\w+(\.\w+)*|(now|hydra|hydra_override_dirname|oc\.env):[\w.%,/-]*)\}"
_HYDRAS_FOLDERS = {"hydra.run.dir", "hydra.sweep.dir"}
_NEVER_SWEPT = {"output", "data.separator", "data.time_format"} | _HYDRAS_FOLDERS


def overrides(words: Iterable[str], is_group: Callable[[str], bool], sweeps: bool) -> list[str]:
    """Text is put in quotes, and no key needs a plus: wrong ones are found later."""
    lines = {}
    for word in words:
        start, equals, text = word.partition("=")
        key = start.lstrip("+~")
        if not re.fullmatch(r"[\w.@/$-]+", key) or not (equals or word.startswith("~")):
            raise InputError(
                f"{word} is not KEY=VALUE. Name a log as data.path=FILE, and put a value with "
                "spaces in quotes; see --help."
            )
        if key in ("algo.name", "data.name"):
            raise InputError(f"Write {key.removesuffix('.name')}={text}, not {key}={text}.")
        if word.startswith("~") or (key, text) == ("experiment", "null"):
            lines[key] = word if word.startswith("~") else "~experiment"
            continue
        if key in GROUPS:
            start = f"++{key}" if text.startswith("{") else key
        elif not (re.match(r"hydra[./]|.*[@/]", key) or is_group(key)):
            start = f"++{key}"
        lines[key] = f"{start}={_value(key, text, sweeps)}"
    # algo.base=rp3beta would wipe out an algo.base.beta that came before it.
    within = tuple(f"{key}." for key in lines if key not in GROUPS)
    return [lines[key] for key in sorted(lines, key=lambda key: key.startswith(within))]


def parsed(lines: Iterable[str]) -> list[Override]:
    return OverridesParser.create().parse_overrides(list(lines))


def _value(key: str, text: str, sweeps: bool) -> str:
    if not text:
        raise InputError(f"{key}= has no value. Give it one, or leave it out.")
    if is_text(key):
        several = sweeps and not (key in _NEVER_SWEPT or is_list(key) or exists(text))
        return ",".join(_text(key, piece) for piece in (several and _split(text)) or [text])
    if re.fullmatch(r"[\w.-]+", text, re.ASCII):  # no need for the parser, which is slow to warm up
        return _quoted(text) if key in GROUPS else text
    try:
        [override] = parsed([f"value={text}"])
    except HydraException:
        if re.match(r"[\[{]|\w+\(", text):
            raise InputError(
                f"Cannot read {key}={text}. Write a list as [a,b], a mapping as {{key:value}}, "
                "and a sweep as a,b or range(start,stop,step)."
            ) from None
        return _quoted(text)
    if override.is_sweep_override() and not sweeps:
        raise InputError(
            f"{key}={text} gives several values. Add --multirun to run each in turn, "
            "or put a list in [brackets]."
        )
    is_option = key in GROUPS and not override.is_sweep_override() and not text.startswith("{")
    return _quoted(_unquoted(text)) if is_option else text


def _text(key: str, text: str) -> str:
    if (is_list(key) or is_path(key)) and key != "output" and exists(text):
        return _quoted(escaped(text))
    if is_list(key) and text.startswith("[") and text.endswith("]"):
        return f"[{','.join(_quoted(escaped(_unquoted(each))) for each in _split(text[1:-1]))}]"
    if may_be_off(key) and text.lower() in ("true", "false"):
        return text
    if text == "null" and not is_ids(key):
        return text
    text = _unquoted(text)
    rest = re.sub(_INTERPOLATION, "", text)
    may_interpolate = is_path(key) and rest != text and not re.search(r"\$\{|\\", rest)
    return _quoted(text if may_interpolate or key in _HYDRAS_FOLDERS else escaped(text))


def _split(text: str) -> list[str]:
    """The pieces between commas. A piece in quotes may hold commas, and keeps its quotes."""
    pieces = re.findall(rf"\s*({_QUOTED}|[^,]*?)\s*(?:,|\Z)", text)
    return [piece for piece in pieces if piece]


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text
