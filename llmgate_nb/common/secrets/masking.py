"""Replace secrets in what is stored, so that a replay sees the same as the live run's record of it.

A secret is replaced by a stand-in. Masking a stand-in changes nothing.
"""

import os
import re
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from hashlib import shake_256
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl, quote, quote_plus, unquote_plus, urlencode, urlsplit

from ..errors import LlmgateError
from ..jsontext import as_text, clip, encode, fingerprint, parse
from .finding import HASHED, PLACEHOLDER, SAME_FORM, is_stand_in, known_keys, looks_random, mask
from .names import (
    certainty_of,
    credentials_in,
    field_of,
    has_a_secret_word,
    is_distinctive,
    is_from_a_store,
    is_password_variable,
    is_secret_value,
    is_unset,
    looks_like_a_token,
    secrets_in_variable,
    without_scheme,
)

# Where a value stands. The app gets a `reply` back on replay, so only a clear secret is masked there.
# A `model`'s reply is one too, in which the text is the model's own.
_Place = Literal["address", "request", "reply", "model"]
_REPLIES = ("reply", "model")
_SHORTEST = 6  # No shorter text is replaced, unless its field says that it is a secret.
_MOST_LEARNT = 200  # An app that logs in for each case would otherwise slow down as it goes.
_PARAMETER = re.compile(r"(?:\A|[?&])([\w.-]{3,40})=([^\s&\"'#<>\\]+)")
_ADDRESS_PASSWORD = re.compile(r"://[^\s:/@]{0,64}:([^\s:/@]{3,128})@\w")
_SIGNING = re.compile(r"(?i)key|token|sig|(?:.*-)?signature")  # Parameters of a link in a text.
_SESSION = re.compile(r"session(?:-id)?\Z")  # A header's name.
_ADDRESS = re.compile(r"(?:https?:/|\A)/[^\s<>\"]*")  # In a header.
_MEMBER = re.compile(r'"([\w.-]{3,40})": ?"([^"\\]{1,4096})"')
_ELEMENT = re.compile(r"<(?:\w+:)?(\w{3,40})(?: [^<>]{0,500})?>([^<>]{1,8192})</")
_STREAM_LINE = re.compile(r"(?m)^(data: ?|(?=\{))([^\r\n]*)")


class _Span(NamedTuple):
    start: int
    end: int
    stand_in: str


class Secrets:
    """Those of some environment variables, and those that requests and replies show as they pass."""

    def __init__(self, *variables: Mapping[str, str], stand_ins: Mapping[str, str] = {}) -> None:
        """`stand_ins` has, by a variable's name, the value that the app gets in a replay."""
        self._own_stand_ins = set(stand_ins.values())
        self._names: dict[str, str] = {}  # For errors: what may be a secret, with its variable.
        self._known: dict[str, str] = {}  # For data: what is one, with its stand-in.
        self._learnt: dict[str, tuple[str, tuple[str, ...]]] = {}
        self.public: Callable[[], str] = str
        for name, given in (pair for each in variables for pair in each.items()):
            value = given.strip()
            if value == stand_ins.get(name):
                continue
            is_named_so = len(value) >= 8 and has_a_secret_word(name)
            if is_named_so or (re.fullmatch(r"[\w+=-]{20,}", value) and looks_random(value)):
                self._names |= dict.fromkeys(_spellings(value), name)
            found = [value] if name in stand_ins else secrets_in_variable(name, value)
            for secret in filter(None, found):
                self._names |= dict.fromkeys(_spellings(secret), name)
                is_password = is_password_variable(name) or secret != value
                stand_in = stand_ins.get(name, PLACEHOLDER)
                if is_distinctive(secret, is_password=is_password):
                    self._known |= dict.fromkeys(_spellings(secret), stand_in)
                elif f":{secret}@" in value:  # A word is a secret only where a password stands.
                    self._known[f":{secret}@"] = f":{stand_in}@"

    def except_in(self, public: Callable[[], str]) -> "Secrets":
        """The same, but for what a committed text holds anyway, such as an input's fake key.

        `public` gives that text. It is called only once something looks like a secret.
        """
        twin = copy(self)
        twin.public = public
        return twin

    def error(self, text: str) -> str:
        """An error is never replayed, so whatever may be a secret goes."""
        text = text.encode(errors="backslashreplace").decode()
        for spelling in sorted(self._names, key=len, reverse=True):
            if len(spelling) >= 4:
                places = [(at, at + len(spelling)) for at in _places(spelling, text)]
                text = _replaced(text, [_Span(*at, f"[{self._names[spelling]}]") for at in places])
        learnt = [span._replace(stand_in="****") for span in self._known_spans(text)]
        text = _PARAMETER.sub(_without_value, _replaced(text, learnt))
        return mask(text, ["key"])

    def text(self, text: str) -> str:
        if len(text) < _SHORTEST:
            return text
        text = _replaced(text, self._known_spans(text))
        return _replaced(text, self._spans_by_form(text))

    def document(self, text: str) -> str:
        """A whole body that is no JSON. In XML, an element is told by its name, as a field is."""
        spans = []
        for element in _ELEMENT.finditer(text) if text.lstrip().startswith("<") else ():
            if stand_in := self._by_name(element[1], element[2], "reply"):
                spans.append(_Span(*element.span(2), stand_in))
                self._learn(element[2], stand_in)
        return self.text(_replaced(text, spans))

    def binary(self, content: bytes) -> bytes:
        text = content.decode(errors="surrogateescape")
        return _replaced(text, self._known_spans(text)).encode(errors="surrogateescape")

    def learn_from(self, credentials: Mapping[str, str]) -> None:
        """A service may echo a credential that it was sent, and an app may print its own."""
        for value in credentials.values():
            for word in re.findall(r"[^\s;=]{16,}", value):
                if looks_like_a_token(word):
                    self._learn(word, PLACEHOLDER)

    def request(self, value: Any) -> Any:
        return self._data(value, "", "request")

    def parameters(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        return dict(self._data(dict(parameters), "", "address"))

    def address(self, url: str) -> str:
        parts = urlsplit(self.text(url))
        given = parse_qsl(parts.query, keep_blank_values=True)
        safe = [(name, self._data(value, name, "address")) for name, value in given]
        return (parts if safe == given else parts._replace(query=urlencode(safe))).geturl()

    def headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        """Those of a reply. Whoever has the id of a session can use it, so that is a secret too."""
        safe, credentials = {}, credentials_in(headers)
        for name, value in headers.items():
            if name in credentials or (_SESSION.search(name) and not is_unset(value)):
                secret = credentials.get(name, value)
                self._learn(secret, hashed(secret))
                safe[name] = value.replace(secret, hashed(secret))
            else:
                safe[name] = _ADDRESS.sub(lambda url: self.address(url[0]), self.text(value))
        return safe

    def data(self, value: Any, *, is_models: bool = False) -> Any:
        """An output, or a reply as JSON."""
        place: _Place = "model" if is_models else "reply"
        learnt = set(self._learnt)
        value = self._data(value, "", place)
        if self._learnt.keys() - learnt:  # A token may also stand in a field before its own.
            value = self._data(value, "", place)
        for slots in _pieces(value):
            _replace_in_pieces(slots, self._known_spans(_joined(slots)))
        return value

    def reply(self, content: bytes, *, is_models: bool) -> bytes:
        """The very same bytes, unless they hold a secret."""
        try:
            text = content.decode()
        except UnicodeDecodeError:
            return self.binary(content)
        try:
            value = parse(text)
        except LlmgateError:
            return self.document(self._stream(text, is_models)).encode()
        safe = self.data(value, is_models=is_models)
        return content if safe == value else encode(safe)

    def _stream(self, text: str, is_models: bool) -> str:
        """A model that echoes a secret does so a few characters in each event."""
        lines = list(_STREAM_LINE.finditer(text))
        events = [_event(line[2]) for line in lines]
        for slots in _pieces(events):
            _replace_in_pieces(slots, self._known_spans(_joined(slots)))
            _replace_in_pieces(slots, self._spans_by_form(_joined(slots)))
        changed = zip(lines, self.data(events, is_models=is_models), strict=True)
        return _replaced(
            text,
            [_Span(*line.span(2), as_text(new)) for line, new in changed if new != _event(line[2])],
        )

    def _data(self, value: Any, field: str, place: _Place) -> Any:
        if isinstance(value, dict):
            return {
                self.text(key): self._all_masked(item)
                if place == "reply" and is_from_a_store(key, value)
                else self._data(item, field_of(key, value, field), place)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self._data(item, field, place) for item in value]
        if not isinstance(value, str):
            return value
        value = _replaced(value, self._known_spans(value))
        field, secret = _credential(field, value)
        if not (stand_in := self._by_name(field, secret, place)):
            value = _replaced(value, self._spans_by_form(value))
            return _replaced(value, self._spans_in_json(value, place))
        if place in _REPLIES or (stand_in == PLACEHOLDER and looks_like_a_token(secret)):
            self._learn(secret, stand_in)
        return value.removesuffix(secret) + stand_in

    def _all_masked(self, value: Any) -> Any:
        """With its form kept, since an app may read one secret as JSON with several."""
        if isinstance(value, dict):
            return {key: self._all_masked(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._all_masked, value))
        if not isinstance(value, str) or (is_stand_in(value) and not value.startswith("{")):
            return value
        if isinstance(inner := _event(value), dict):
            return as_text(self._all_masked(inner))
        self._learn(value, PLACEHOLDER)
        return PLACEHOLDER

    def _by_name(self, field: str, value: str, place: _Place) -> str | None:
        """The stand-in, if the field's name and its value together tell a secret."""
        certainty = certainty_of(field, place == "address")
        if not certainty or is_unset(value) or value in self.public():
            return None
        if field == "pwd" and value.startswith("/"):  # The working folder.
            return None
        if certainty == "sure" and place not in _REPLIES:
            return PLACEHOLDER
        if self._is_stand_in(value):
            return None
        if certainty == "sure":  # But not "password": "too_short".
            is_word = not is_distinctive(value, is_password=True)
            is_text = is_word or re.search(r"\s|\Ahttps?://", value)
            return PLACEHOLDER if value in self._names or not is_text else None
        is_long_parameter = place == "address" and re.fullmatch(r"\S{12,}", value)
        if is_long_parameter or is_secret_value(field, value):
            return hashed(value)  # It may be a document's name, so two must stay apart.
        return None

    def _is_stand_in(self, value: str) -> bool:
        return is_stand_in(value) or value in self._own_stand_ins

    def _learn(self, secret: str, stand_in: str) -> None:
        if not self._is_stand_in(secret) and is_distinctive(secret):
            known = self._learnt.pop(secret, None)  # It goes to the end, as the newest.
            self._learnt[secret] = known or (stand_in, _spellings(secret))
            for oldest in list(self._learnt)[:-_MOST_LEARNT]:
                self._learnt.pop(oldest, None)

    def _known_spans(self, text: str) -> list[_Span]:
        found = [(secret, stand_in) for secret, stand_in in self._known.items() if secret in text]
        for stand_in, spellings in list(self._learnt.values()):
            found += [(spelling, stand_in) for spelling in spellings if spelling in text]
        return [
            _Span(at, at + len(secret), stand_in)
            for secret, stand_in in found
            if secret not in self.public()
            for at in _places(secret, text)
        ]

    def _spans_by_form(self, text: str) -> list[_Span]:
        spans = []
        for key in known_keys(text):
            if key[0] not in self.public():
                spans.append(_Span(*key.span(), _of_the_same_form(key[0])))
                self._learn(key[0], spans[-1].stand_in)
        found = list(_ADDRESS_PASSWORD.finditer(text)) if "@" in text else []
        for match in _PARAMETER.finditer(text) if "=" in text else ():
            is_new = not (self._is_stand_in(match[2]) or match[2] in self.public())
            if certainty_of(match[1]) == "sure":
                found.append(match)
            elif _SIGNING.fullmatch(match[1]) and is_new and looks_random(match[2]):
                spans.append(_Span(*match.span(2), hashed(unquote_plus(match[2]))))
        for match in found:
            last = len(match.groups())
            value = unquote_plus(match[last])
            is_example = value.isalpha() or re.search(r"[{<$*]|\.\.\.|^[A-Z_]+\Z", value)
            if not (is_example or self._is_stand_in(value) or match[last] in self.public()):
                spans.append(_Span(*match.span(last), PLACEHOLDER))
        return spans

    def _spans_in_json(self, text: str, place: _Place) -> list[_Span]:
        """In JSON that a text holds, such as a tool's result."""
        spans = []
        for member in _MEMBER.finditer(text) if '":' in text else ():
            field, value = _credential(member[1], member[2])
            is_issued = certainty_of(field) == "sure" and not is_password_variable(field)
            # A model may be asked to make up a password, and its answer must stay as it is.
            if place == "model" and not is_issued:
                continue
            if stand_in := self._by_name(field, value, "reply"):
                spans.append(_Span(member.end(2) - len(value), member.end(2), stand_in))
                if is_issued or place == "reply":
                    self._learn(value, stand_in)
        return spans


def storable(problem: str, secrets: Secrets | None = None) -> str:
    """An error's text, fit for a file. An HTTP library may quote the key that it sent."""
    return clip((secrets or Secrets(os.environ)).error(problem), 400)


def holds_a_secret(value: Any, field: str = "") -> bool:
    """Whether settings that will be committed, such as a request's options, have a secret in them."""
    if isinstance(value, dict):
        return any(holds_a_secret(item, str(key)) for key, item in value.items())
    if isinstance(value, list):
        return any(holds_a_secret(item, field) for item in value)
    if not isinstance(value, str):
        return False
    if re.match("https?://", value):
        return Secrets().address(value) != urlsplit(value).geturl()
    return field.lower() == "authorization" or Secrets().request({field: value}) != {field: value}


def hashed(secret: str) -> str:
    return f"{HASHED}{fingerprint(secret)}"


def _credential(field: str, value: str) -> tuple[str, str]:
    """`authorization` may hold ordinary data, but with `Bearer abc` it is as sure as an API key."""
    secret = without_scheme(value)
    has_scheme = secret != value and field.lower().endswith("authorization")
    return "api_key" if has_scheme else field, secret


def _of_the_same_form(key: str) -> str:
    """An app that removes keys from its answers, or a check that looks for one, still sees a key."""
    start = re.match(
        r"(?i:bearer )|eyJ.*\.|-----[^-]+-----|.*services/|sk-|[sr]k_[a-z]+_|github_pat_"
        r"|[a-z]+[_-]|A...",
        key,
    )
    assert start
    filler = SAME_FORM + shake_256(key.encode()).hexdigest(len(key)).upper()
    return start[0] + filler[: max(len(key) - start.end(), len(SAME_FORM))]


def _spellings(secret: str) -> tuple[str, ...]:
    """As it is, and as it stands in an address, in JSON, in a traceback and in base64."""
    data = secret.encode(errors="replace")
    in_json = encode(data.decode()).decode()[1:-1]
    escaped = (in_json, in_json.replace("/", "\\/"), repr(secret)[1:-1], ascii(secret)[1:-1])
    in_address = (quote(data, safe=""), quote(data), quote_plus(data))
    # After `user:`, it may start at any of three places in a group. Its ends depend on its neighbours.
    shifted = (b64encode(data[skip:]).decode()[:-4] for skip in range(3))
    in_base64 = [b64encode(data).decode(), *(text for text in shifted if len(text) >= 12)]
    return tuple(dict.fromkeys((secret, *in_address, *escaped, *in_base64)))


def _places(secret: str, text: str) -> list[int]:
    """A short secret counts only as a whole word."""
    if secret not in text:
        return []
    pattern = re.escape(secret)
    if secret[0].isalnum() and (len(secret) < 8 or (secret.isalpha() and len(secret) < 16)):
        pattern = rf"(?<![^\W_]){pattern}(?![^\W_])"
    return [match.start() for match in re.finditer(pattern, text)]


def _without_value(parameter: re.Match[str]) -> str:
    certainty = certainty_of(parameter[1], in_address=True)
    is_secret = certainty == "sure" or (certainty and len(parameter[2]) >= 12)
    if not is_secret or parameter[2].startswith("["):
        return parameter[0]
    return f"{parameter[0].removesuffix(parameter[2])}****"


def _apart(spans: Iterable[_Span]) -> Iterator[_Span]:
    """In order. Of two that overlap, the first and longest counts."""
    end = 0
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if span.start >= end:
            end = span.end
            yield span


def _replaced(text: str, spans: list[_Span]) -> str:
    if not spans:
        return text
    parts, done = [], 0
    for start, end, stand_in in _apart(spans):
        parts += [text[done:start], stand_in]
        done = end
    return "".join([*parts, text[done:]])


def _event(line: str) -> Any:
    with suppress(LlmgateError):
        if isinstance(value := parse(line), dict):
            return value
    return line


_Slots = list[tuple[Any, Any]]  # Each is a list with an index, or a dict with a key.


def _pieces(value: Any) -> list[_Slots]:
    """The texts that stand at the same place in the items of a list, such as a stream's deltas."""
    found: defaultdict[tuple[Any, ...], _Slots] = defaultdict(list)

    def visit(holder: Any, path: tuple[Any, ...]) -> None:
        is_dict = isinstance(holder, dict)
        if is_dict and type(holder.get("index")) is int:  # Tool calls may come side by side.
            path = (*path, holder["index"])
        for key, item in holder.items() if is_dict else enumerate(holder):
            inner = (*path, key) if is_dict else path
            if isinstance(item, str):
                found[inner].append((holder, key))
            elif isinstance(item, dict | list):
                visit(item, inner)

    if isinstance(value, dict | list):
        visit(value, ())
    return [slots for slots in found.values() if len(slots) > 1]


def _joined(slots: _Slots) -> str:
    return "".join(holder[key] for holder, key in slots)


def _replace_in_pieces(slots: _Slots, spans: list[_Span]) -> None:
    """The piece in which a secret starts gets the stand-in, and the next ones lose their part."""
    apart, start = list(_apart(spans)), 0
    for holder, key in slots if apart else ():
        end = start + len(holder[key])
        own = [
            _Span(
                max(s.start, start) - start, s.end - start, s.stand_in if s.start >= start else ""
            )
            for s in apart
            if s.start < end and s.end > start
        ]
        holder[key], start = _replaced(holder[key], own), end
