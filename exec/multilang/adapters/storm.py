"""Spouts and bolts for gale, with the API of Storm's module of this name.

Input is read, and output written, many messages at a time. Output leaves when
the script runs out of input, and otherwise within FLUSH_SECONDS.
"""

from __future__ import annotations

import atexit
import base64
import datetime
import decimal
import gc
import io
import itertools
import json
import opcode
import os
import pickle
import re
import sys
import threading
import time
import traceback
import weakref
from collections import deque
from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, Sequence, ValuesView
from importlib.machinery import EXTENSION_SUFFIXES
from json.encoder import encode_basestring_ascii as _quote
from types import CodeType, FrameType
from typing import Any

FLUSH_SECONDS = 0.05
# Whether large dicts and lists in state are read entry by entry. With None they are, unless the script could tell.
LAZY_STATE: bool | None = None
_END = "\nend\n"
_MAX_GATHERED = 4096
_NEXT_SECONDS = 0.005
_EXIT_SECONDS = 1
# An input with state that has been read, and has then waited this long, goes back so that it cannot hold up a commit.
_PATIENCE_SECONDS = 1
# State of more bytes is copied before each input only once one has failed.
_MOST_COPIED = 4096
# About the most memory for the entries of one large value. Those of all may take twice that.
_MOST_CACHED = 64 << 20
# A read takes as long as sending about that many entries.
_READ_COST = 32
_PAGE_ITEMS, _MOST_PAGE_ITEMS = 128, 1 << 14
# Going through more entries of a large dict loads all of it.
_MOST_PEEKED = 32
# The worker's limits on what it stores.
_MOST_DEPTH, _MOST_DIGITS, _MOST_BYTES = 60, 1000, (16 << 20) - (16 << 10)
_MOST_STACKS, _MOST_CHAINED = 1000, 8


def _with_floats(name: str) -> Callable[[Any, Any], Any]:
    def operate(self: Any, other: Any) -> Any:
        if isinstance(other, float):
            return getattr(float(self), name)(other)
        result = getattr(decimal.Decimal, name)(self, other)
        return result if result is NotImplemented else Decimal(result)

    return operate


class Decimal(decimal.Decimal):
    """A decimal from a tuple. As everywhere in gale, arithmetic with a float gives a float."""

    __slots__ = ()


for _operator in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    for _name in (f"__{_operator}__", f"__r{_operator}__"):
        setattr(Decimal, _name, _with_floats(_name))


def _stand_in(value: object) -> object:
    if isinstance(value, decimal.Decimal):
        return {"$decimal": str(value)}
    if isinstance(value, (bytes, bytearray, memoryview)):
        return {"$bytes": base64.b64encode(value).decode()}
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    return {"$unsupported": type(value).__name__}


def _revive(value: dict[str, Any]) -> object:
    if len(value) == 1 and "$bytes" in value:
        return base64.b64decode(value["$bytes"])
    if len(value) == 1 and "$decimal" in value:
        return Decimal(value["$decimal"])
    return value


_encode = json.JSONEncoder(default=_stand_in, separators=(",", ":")).encode


class _Host:
    """The pipes to the worker. Any thread may send."""

    def __init__(self) -> None:
        self.gathered: list[str] = []
        self.commands: deque[Any] = deque()
        self.answers: deque[list[Any]] = deque()
        self.partial: list[bytes] = []
        self.writing = threading.RLock()
        self.reading = threading.Condition()
        self.asking = threading.Lock()
        self.has_reader = False
        self.input = self.output = -1
        self.read_at = 0.0

    def connect(self) -> None:
        """Moves the pipes out of reach of print, C code and subprocesses."""
        self.input, self.output = os.dup(0), os.dup(1)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        sys.stdout.flush()
        sys.stdout = sys.stderr
        atexit.register(self.flush)
        os.register_at_fork(after_in_child=lambda: atexit.unregister(self.flush))
        threading.Thread(target=self.keep_flushing, daemon=True).start()

    def keep_flushing(self) -> None:
        while True:
            time.sleep(FLUSH_SECONDS)
            self.flush()

    def flush(self) -> None:
        with self.writing:
            count = len(self.gathered)
            data = memoryview("".join(self.gathered[:count]).encode())
            del self.gathered[:count]
            try:
                while data:
                    data = data[os.write(self.output, data) :]
            except BrokenPipeError:
                os._exit(0)

    def take(self, queue: deque[Any]) -> Any:
        """Returns the next of commands or answers. One thread reads for all."""
        while not queue:
            self.flush()
            with self.reading:
                if queue:
                    break
                if self.has_reader:
                    self.reading.wait()
                    continue
                self.has_reader = True
            try:
                self.read()
            finally:
                with self.reading:
                    self.has_reader = False
                    self.reading.notify_all()
        return queue.popleft()

    def read(self) -> None:
        data = os.read(self.input, 1 << 16)
        if not data:
            sys.exit(0)
        now = time.monotonic()
        seam = b"".join(part[-4:] for part in self.partial[-4:])
        self.partial.append(data)
        if b"\nend\n" not in seam + data:
            return
        whole, _, rest = b"".join(self.partial).rpartition(b"\nend\n")
        self.partial = [rest]
        text = b"[" + whole.replace(b"\nend\n", b",") + b"]"
        hook = _revive if b'{"$' in whole else None
        if not (waiting := bool(self.commands)):
            self.read_at = now
        for message in json.loads(text, object_hook=hook):
            if waiting and _lent and type(message) is not list:  # those before it have waited for longer
                message["read_at"], waiting = now, False
            (self.answers if type(message) is list else self.commands).append(message)


_host = _Host()
_gathered = _host.gathered
_is_spout = False
_emitted = 0
_finished = False
# The anchors of every emit while a BasicBolt processes a tuple, as JSON.
_anchored = ""
# For each function that emits, by id: the function, kept so that the id is not reused, and what _discards found.
_sites: dict[int, tuple[CodeType, dict[int, bool]]] = {}
_POP_TOP, _CACHE = opcode.opmap["POP_TOP"], opcode.opmap.get("CACHE")


def _discards(caller: FrameType) -> bool:
    """Tells whether the call under way is a statement, whose result nothing can see.

    Waiting for task ids costs a round trip, and few scripts use them. In any doubt the answer is no.
    """
    code, at = caller.f_code, caller.f_lasti
    try:
        return _sites[id(code)][1][at]
    except KeyError:
        after = next((op for op in code.co_code[at + 2 :: 2] if op != _CACHE), None)
        _sites.setdefault(id(code), (code, {}))[1][at] = after == _POP_TOP
        return after == _POP_TOP


def _emit(caller: FrameType, values: Sequence[Any], stream: str | None, task: int | None, more: str) -> list[int]:
    global _emitted
    if type(values) is list and len(values) == 1 and type(values[0]) is str:
        text = f"[{_quote(values[0])}]"
    else:
        text = _encode(values)
    if stream is not None:
        more += f',"stream":{_quote(stream)}'
    if task is not None:
        more += f',"task":{task:d}'
    _emitted += 1
    if task or _discards(caller):
        _gathered.append(f'{{"command":"emit","need_task_ids":false{more},"tuple":{text}}}\nend\n')
        if not _emitted % _MAX_GATHERED:
            _host.flush()
        return [task] if task else []
    with _host.asking:
        _gathered.append(f'{{"command":"emit"{more},"tuple":{text}}}\nend\n')
        ids: list[int] = _host.take(_host.answers)
    return ids


def _anchors(anchors: Sequence[Tuple] | None) -> str:
    if _anchored or not anchors:
        return _anchored
    return ',"anchors":[' + ",".join([_quote(anchor.id) for anchor in anchors]) + "]"


def _id(id: object) -> str:
    return "" if id is None else ',"id":' + _encode(id)


def emit(
    tup: Sequence[Any], stream: str | None = None, anchors: Any = None, directTask: int | None = None, id: Any = None
) -> list[int]:
    """Emits a tuple and returns the tasks that it went to. In a spout, the third argument is the id."""
    more = _id(anchors if id is None else id) if _is_spout else _anchored or _anchors(anchors)
    return _emit(sys._getframe(1), tup, stream, directTask, more)


def emitDirect(task: int, tup: Sequence[Any], stream: str | None = None, anchors: Any = None, id: Any = None) -> None:
    """Emits a tuple to one task."""
    emit(tup, stream, anchors, task, id)


def emitBolt(
    tup: Sequence[Any], stream: str | None = None, anchors: Sequence[Tuple] = (), directTask: int | None = None
) -> None:
    """Emits a bolt's tuple."""
    emit(tup, stream, anchors, directTask)


def emitSpout(tup: Sequence[Any], stream: str | None = None, id: Any = None, directTask: int | None = None) -> None:
    """Emits a spout's tuple."""
    emit(tup, stream, None, directTask, id)


def sendMsgToParent(message: dict[str, Any]) -> None:
    """Sends any message of the protocol."""
    _gathered.append(_encode(message) + _END)
    if len(_gathered) > _MAX_GATHERED:
        _host.flush()


def sync() -> None:
    """Answers a heartbeat or a spout's command. The run methods do this."""
    _gathered.append('{"command":"sync"}\nend\n')


def ack(tup: Tuple) -> None:
    """Says that a bolt is done with an input."""
    if getattr(tup, "_loan", None):
        if tup._checked and _fails_check(tup):
            return
        _settle(tup, failed=False)
    _gathered.append(f'{{"command":"ack","id":"{tup.id}"}}\nend\n')


def fail(tup: Tuple) -> None:
    """Has an input tried again."""
    if getattr(tup, "_loan", None):
        _settle(tup, failed=True)
    sendMsgToParent({"command": "fail", "id": tup.id})


def reject(tup: Tuple, cause: object) -> None:
    """Sets aside an input that can never succeed. Storm has no such call."""
    if getattr(tup, "_loan", None):
        if tup._checked and _fails_check(tup):
            return
        _settle(tup, failed=False)
    sendMsgToParent({"command": "reject", "id": tup.id, "msg": str(cause)})


def finish() -> None:
    """Says, in nextTuple, that the spout has no more to emit unless a tuple fails. Storm has no such call."""
    global _finished
    _finished = True
    sendMsgToParent({"command": "finish"})


def reportError(msg: object) -> None:
    """Shows an error in the topology's status."""
    sendMsgToParent({"command": "error", "msg": str(msg)})


def log(msg: object, level: int = 2) -> None:
    """Writes to the worker's log, at a level from 0 (trace) to 4 (error)."""
    sendMsgToParent({"command": "log", "msg": str(msg), "level": level})


def _log_at(level: int) -> Callable[[object], None]:
    return lambda msg: log(msg, level)


logTrace, logDebug, logInfo, logWarn, logError = (_log_at(level) for level in range(5))


def rpcMetrics(name: str, params: object) -> None:
    """Shows a metric's latest value in the topology's status."""
    sendMsgToParent({"command": "metrics", "name": name, "params": params})


_UNREAD, _GONE = object(), object()
_PATCH = "\0large"


class _Cache:
    """What has been read of a large value. A tuple in it describes another large value."""

    def __init__(self) -> None:
        self.entries: dict[Any, Any] = {}
        self.complete = False
        self.misses = self.size = 0
        # The number and the bytes of the state's own names, once they have been asked for.
        self.extent: list[int] | None = None


class _Caches:
    """Those that outlast a transaction, by version, the latest used last. Only this process changes their values."""

    def __init__(self) -> None:
        self.kept: dict[int, _Cache] = {}
        self.size = 0

    def take(self, version: int) -> _Cache:
        cache = self.kept.pop(version, None) or _Cache()
        self.size -= cache.size
        return cache

    def keep(self, version: int, cache: _Cache, size: int) -> None:
        self.take(version)
        self.kept[version], cache.size = cache, size
        self.size += size
        while self.size > 2 * _MOST_CACHED:
            self.take(next(iter(self.kept)))


_caches = _Caches()


class _Entries:
    """A large value, which the worker keeps entry by entry.

    A subclass has those methods of dict or list that need few entries. They return _UNREAD if they need them all.
    """

    def __init__(self, loan: _Loan, ref: Sequence[int]) -> None:
        self.loan, self.ref = loan, ref
        self.cache = _caches.take(ref[5])
        self.extent = [ref[3], ref[4]] if ref[0] else self.cache.extent
        # A list's indexes begin at first, and so stay the same when items before them are dropped.
        self.first, self.grown = ref[2], 0
        # The entries that have been set or deleted, or that the script could have changed in place.
        self.own: dict[Any, Any] = {}
        # What the cache is to have for those, once they have been given back.
        self.saved: dict[Any, Any] | None = None
        # Whether own has every entry, so that what the worker has no longer counts.
        self.whole = False
        self.base: Any = list if ref[1] else dict
        self.value: Any = _LazyList() if ref[1] else _LazyDict()
        self.number = len(loan.large)
        loan.large.append(self)
        self.unload()

    def unload(self) -> None:
        """Leaves something in the value that cannot be encoded, lest C code should take it for empty."""
        self.base.clear(self.value)
        self.base.__init__(self.value, [("", _UNREAD)])
        self.value._storm_entries = self

    def ask(self, what: str, key: object = None, count: int = 0) -> list[Any]:
        with _host.asking:
            sendMsgToParent({"command": "read", "id": self.loan.key, "tuple": [what, self.ref, key, count]})
            answer: list[Any] = _host.take(_host.answers)
        return answer

    def read(self, what: str, key: object, count: int) -> tuple[dict[Any, Any], object]:
        plain, large, following = self.ask(what, key, count)
        return dict(plain + [(name, tuple(ref)) for name, ref in large]), following

    def pages(self, what: str = "from") -> Iterator[dict[Any, Any]]:
        """Gives a dict's entries by name, which is faster, or with "up" in their order."""
        following: object = self.first if self.base is list else "" if what == "from" else 0
        while following is not None and not self.whole:
            page, following = self.read(what, following, _MOST_PAGE_ITEMS)
            yield page

    def __len__(self) -> int:
        if self.extent is None:
            self.extent = self.ask("size")
        return self.extent[0] + self.grown

    def entry_size(self) -> int:
        count, size = self.extent or (1, 16)
        return 150 + 4 * size // max(count, 1)

    def fits(self) -> bool:
        return len(self) * self.entry_size() <= _MOST_CACHED

    def remember(self, page: dict[Any, Any]) -> None:
        cache = self.cache
        if len(cache.entries) * self.entry_size() > _MOST_CACHED:
            cache.entries, cache.complete = {}, False
        cache.entries.update(page)

    def fetch(self, key: Any) -> Any:
        """Reads all once single reads have cost as much as that will."""
        cache = self.cache
        cache.misses += 1
        if (self.extent or cache.misses > _READ_COST) and cache.misses * _READ_COST > len(self) and self.fits():
            cache.entries = {name: value for page in self.pages() for name, value in page.items()}
            cache.complete, cache.misses = self.base is dict, 0
        elif self.base is list:
            self.remember(self.read("from", key - key % _PAGE_ITEMS, _PAGE_ITEMS)[0])
        else:
            self.remember(self.read("one", key, 1)[0] or {key: _GONE})
        return cache.entries.get(key, _GONE)

    def peek(self, key: Any) -> Any:
        if key in self.own:
            return self.own[key]
        if self.base is dict and not isinstance(key, str):
            return _GONE
        value = self.cache.entries.get(key, _GONE if self.cache.complete else _UNREAD)
        return self.fetch(key) if value is _UNREAD else value

    def entry(self, key: Any) -> Any:
        """Returns one for the script, or _GONE."""
        value = self.peek(key)
        if isinstance(value, (dict, list, tuple)):
            if key not in self.own:
                value = self.own[key] = self.loan.attach(value)
            self.note(key)
        return value

    def put(self, key: Any, value: Any, added: int) -> None:
        self.note(key)
        self.own[key] = value
        self.grown += added

    def note(self, key: Any) -> None:
        """Precedes what may change an entry or the length, so that it can be undone."""
        loan = self.loan
        if loan.before is None or (self.number, key) in loan.noted:
            return
        loan.noted.add((self.number, key))
        was, first, grown = self.own.get(key, _UNREAD), self.first, self.grown
        copy = loan.copy(was) if isinstance(was, (dict, list)) else None

        def undo() -> None:
            self.own[key], self.first, self.grown = pickle.loads(copy) if copy else was, first, grown
            if was is _UNREAD:
                del self.own[key]

        loan.undoing.append(undo)

    def content(self) -> Any:
        """Returns all of it, as a plain value."""
        raise NotImplementedError

    def load(self, emptied: bool = False) -> None:
        """Makes the value a plain one."""
        loan = self.loan
        if loan.before is not None and not emptied:
            copy = loan.copy({key: value for key, value in self.own.items() if isinstance(value, (dict, list))})
            loan.undoing.append(lambda: self.own.update(pickle.loads(copy) if copy else {}))
        content = () if emptied else self.content()
        self.base.clear(self.value)
        self.base.__init__(self.value, content)
        self.value._storm_entries = None
        loan.loaded.append(self)
        if loan.before is not None:
            loan.undoing.append(self.unload)

    def adopt(self) -> None:
        """Takes the entries out of a loaded value, so that an input again copies only those that it uses."""
        self.own = dict(dict.items(self.value) if self.base is dict else enumerate(list.__iter__(self.value)))
        self.whole, self.first, self.grown, self.extent = True, 0, 0, [len(self.own), 0]
        self.cache = _Cache()
        self.cache.complete = True
        self.unload()

    def in_order(self) -> tuple[list[Any], list[str]]:
        """Returns the keys of own as the worker must set them, and the names that it must delete first."""
        return list(self.own), []

    def touched(self) -> Iterator[tuple[Any, Any]]:
        """Yields the entries that the latest input may have changed."""
        loan = self.loan
        for key in self.own if loan.before is None else [key for number, key in loan.noted if number == self.number]:
            value = self.own.get(key, _GONE)
            if value is not _GONE and (self.base is dict or 0 <= key - self.first < len(self)):
                yield key, value

    def patch(self, saving: _Saving, path: str) -> dict[str, Any]:
        self.saved = {}
        changed: list[Any] = []
        keys, deleted = self.in_order()
        length = len(self) if self.base is list else 0
        for key in keys:
            count, value = saving.count, self.own[key]
            if self.base is list and not 0 <= key - self.first < length:
                value = _GONE
            elif value is not _GONE:
                value = saving.entry(self.base, key, value, path, self.loan)
                changed += key, value
            # The worker may split one that has grown, and has the last word on one with a large value in it.
            self.saved[key] = value if saving.count - count <= _PAGE_ITEMS else _UNREAD
        saving.count += _PAGE_ITEMS + 1
        return {_PATCH: [self.ref, self.first, length, changed, deleted]}

    def close(self) -> None:
        cache, self.cache = self.cache, _Cache()
        if self.saved is None or not self.ref[5]:
            return
        for key, value in self.saved.items():
            if value is _GONE:
                cache.entries.pop(key, None)
            elif self.base is dict or key in cache.entries:
                cache.entries[key] = value
        if self.extent:
            count = self.extent[0] + self.grown
            cache.extent = [count, self.extent[1] * count // max(self.extent[0], 1)]
        _caches.keep(self.ref[5], cache, 1000 + len(cache.entries) * self.entry_size())


_turns = itertools.count()


class _DictEntries(_Entries):
    """Its order is that of the stored names which are still in place, and then that of those which have been added."""

    def __init__(self, loan: _Loan, ref: Sequence[int]) -> None:
        super().__init__(loan, ref)
        # The turn in which each name was added. An undo may leave them unsorted.
        self.added: dict[Any, int] = {}
        self.unsorted = False
        self.deleted: set[Any] = set()
        # For either direction: the first page that may have a name in place, where in it, and where the next begins.
        self.ends: dict[bool, tuple[list[str], int, object]] = {}

    def put(self, key: Any, value: Any, added: int) -> None:
        self.note(key)
        self.own[key] = value
        if not added:
            return
        self.grown += added
        turn = self.added.pop(key, None)
        if added > 0:
            self.added[key] = next(_turns)
        else:
            self.deleted.add(key)
        if self.loan.before is not None:
            self.loan.undoing.append(lambda: self.put_back(key, turn))

    def put_back(self, key: Any, turn: int | None) -> None:
        self.ends.clear()
        self.added.pop(key, None)
        if turn is not None:
            self.added[key], self.unsorted = turn, True

    def added_names(self) -> dict[Any, int]:
        if self.unsorted:
            self.added, self.unsorted = dict(sorted(self.added.items(), key=lambda item: item[1])), False
        return self.added

    def in_place(self, name: str) -> bool:
        return name not in self.added and self.own.get(name) is not _GONE

    def stored_names(self, forward: bool) -> Iterator[str]:
        names, at, following = self.ends.get(forward) or ([], 0, 0 if forward else self.ref[2])
        at_end = True
        while not self.whole:
            if at_end:
                while at < len(names) and not self.in_place(names[at]):
                    at += 1
                self.ends[forward], at_end = (names, at, following), at == len(names)
            yield from filter(self.in_place, map(names.__getitem__, range(at, len(names))))
            if following is None:
                return
            count = _PAGE_ITEMS if at_end else min(max(8 * len(names), _PAGE_ITEMS), _MOST_PAGE_ITEMS)
            page, following = self.read("up" if forward else "down", following, count)
            self.remember(page)
            names, at = list(page), 0

    def names(self, forward: bool) -> Iterator[Any]:
        if forward:
            return itertools.chain(self.stored_names(True), self.added_names())
        return itertools.chain(reversed(self.added_names()), self.stored_names(False))

    def content(self) -> Any:
        own, attach, whole = self.own, self.loan.attach, {}
        for page in self.pages("up"):
            whole.update({name: own[name] if name in own else attach(value) for name, value in page.items()})
        for name in self.deleted:
            if not self.in_place(name):
                whole.pop(name, None)
        whole.update({name: own[name] for name in self.added_names()})
        return whole

    def adopt(self) -> None:
        super().adopt()
        self.added, self.unsorted = dict(zip(self.own, _turns)), False

    def in_order(self) -> tuple[list[Any], list[str]]:
        keys = [name for name in self.own if name not in self.added] + list(self.added_names())
        return keys, [name for name in self.deleted if isinstance(name, str) and not self.in_place(name)]

    def __contains__(self, key: Any) -> bool:
        return self.peek(key) is not _GONE

    def __getitem__(self, key: Any) -> Any:
        if (value := self.entry(key)) is _GONE:
            raise KeyError(key)
        return value

    def __setitem__(self, key: Any, value: Any) -> None:
        self.put(key, value, self.peek(key) is _GONE)

    def __delitem__(self, key: Any) -> None:
        if self.peek(key) is _GONE:
            raise KeyError(key)
        self.put(key, _GONE, -1)

    def get(self, key: Any, default: Any = None) -> Any:
        return default if (value := self.entry(key)) is _GONE else value

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if (value := self.entry(key)) is not _GONE:
            return value
        self.put(key, default, 1)
        return default

    def pop(self, key: Any, *default: Any) -> Any:
        if default and self.peek(key) is _GONE:
            return default[0]
        value = self[key]
        self.put(key, _GONE, -1)
        return value

    def update(self, /, *others: Any, **named: Any) -> None:
        for key, value in dict(*others, **named).items():
            self[key] = value

    def popitem(self) -> Any:
        for name in self.names(False):
            return name, self.pop(name)
        raise KeyError("popitem(): dictionary is empty")

    def clear(self) -> None:
        self.load(emptied=True)

    def __iter__(self) -> Any:
        return _walk(self.value, dict.keys, True)

    def __reversed__(self) -> Any:
        return _walk(self.value, dict.keys, False)

    def keys(self) -> Any:
        return _Keys(self.value)

    def values(self) -> Any:
        return _Values(self.value)

    def items(self) -> Any:
        return _Items(self.value)


def _walk(value: Any, view: Any, forward: bool) -> Iterator[Any]:
    """Goes through a view of a large dict, which it loads only if more than the first few entries are wanted."""
    entries, count = value._storm_entries, 0
    if entries is not None:
        grown = entries.grown
        for count, name in enumerate(entries.names(forward), 1):
            yield name if view is dict.keys else value[name] if view is dict.values else (name, value[name])
            if entries.grown != grown:
                raise RuntimeError("dictionary changed size during iteration")
            if count == _MOST_PEEKED and value._storm_entries is not None and entries.fits():
                entries.load()
            if value._storm_entries is None:
                break
        else:
            return
    yield from itertools.islice(view(value) if forward else reversed(view(value)), count, None)


def _view_type(base: type, view: Any) -> Any:
    name = type(view({})).__name__
    methods = {
        "__iter__": lambda self: _walk(self._mapping, view, True),
        "__reversed__": lambda self: _walk(self._mapping, view, False),
        "__repr__": lambda self: f"{name}({list(self)!r})",
    }
    return type(name, (base,), methods)


_Keys = _view_type(KeysView, dict.keys)
_Values = _view_type(ValuesView, dict.values)
_Items = _view_type(ItemsView, dict.items)


class _ListEntries(_Entries):
    def content(self) -> Any:
        own, attach = self.own, self.loan.attach
        stored = {at: value for page in self.pages() for at, value in page.items()}
        return [own[at] if at in own else attach(stored[at]) for at in range(self.first, self.first + len(self))]

    def places(self, index: Any) -> Any:
        """Returns the stored index, or the range of those, that an index or a slice stands for."""
        try:
            return range(self.first, self.first + len(self))[index]
        except IndexError:
            raise IndexError("list index out of range") from None

    def __getitem__(self, index: Any) -> Any:
        places = self.places(index)
        if type(places) is int:
            return self.entry(places)
        return _UNREAD if len(places) > _PAGE_ITEMS and self.fits() else [self.entry(at) for at in places]

    def __setitem__(self, index: Any, value: Any) -> Any:
        if isinstance(index, slice):
            return _UNREAD
        return self.put(self.places(index), value, 0)

    def __delitem__(self, index: Any) -> Any:
        places = self.places(index)
        if type(places) is int:
            places = range(places, places + 1)
        at_start = places.start == self.first
        if places and (places.step != 1 or not (at_start or places.stop == self.first + len(self))):
            return _UNREAD
        self.note(None)
        self.first, self.grown = self.first + len(places) * at_start, self.grown - len(places)
        return None

    def pop(self, index: Any = -1) -> Any:
        if index not in (-1, 0, len(self) - 1):
            return _UNREAD
        value = self[index]
        self.__delitem__(index)
        return value

    def append(self, value: Any) -> None:
        self.put(self.first + len(self), value, 1)

    def extend(self, values: Iterable[Any]) -> None:
        for value in list(values):
            self.value.append(value)

    def __iadd__(self, values: Iterable[Any]) -> Any:
        self.extend(values)
        return self.value

    def clear(self) -> None:
        self.load(emptied=True)

    def __iter__(self) -> Any:
        return _UNREAD if self.fits() else self.each(1)

    def __reversed__(self) -> Any:
        return self.each(-1)

    def __contains__(self, value: Any) -> Any:
        return _UNREAD if self.fits() else value in self.each(1)

    def each(self, step: int) -> Iterator[Any]:
        items, index = self.value, 0 if step > 0 else len(self) - 1
        while 0 <= index < len(items):
            yield items[index]
            index += step


def _lazy_method(base: Any, name: str, by_entry: Callable[..., Any] | None) -> Callable[..., Any]:
    whole = getattr(base, name, lambda *_: NotImplemented)  # a list has no __radd__, but must be loaded for that too

    def method(self: Any, /, *args: Any, **named: Any) -> Any:
        if (entries := self._storm_entries) is not None and by_entry:
            result = by_entry(entries, *args, **named)
            if result is not _UNREAD:
                return result
        if entries is not None or not by_entry:
            for value in (self,) if by_entry else (self, *args):
                if type(value) in _LAZY and value._storm_entries is not None:
                    value._storm_entries.load()
        return whole(self, *args, **named)

    return method


def _as_plain(value: Any, _: object = None) -> Any:
    if isinstance(value, dict):
        return dict, (), None, None, iter(value.items())
    return list, (), None, iter(value)


def _lazy_type(base: type, entries: type, loading: str) -> Any:
    """Returns a dict or list that reads only the entries which it needs, and all of them for some methods."""
    by_entry = {name: method for name, method in vars(entries).items() if callable(method) and hasattr(base, name)}
    by_entry["__len__"] = _Entries.__len__
    methods = {name: _lazy_method(base, name, by_entry.get(name)) for name in [*by_entry, *loading.split()]}
    return type(base.__name__, (base,), {"_storm_entries": None, "__reduce_ex__": _as_plain, **methods})


_COMMON = "copy __eq__ __ne__ __repr__ "
_LazyDict = _lazy_type(dict, _DictEntries, _COMMON + "__or__ __ror__ __ior__")
_LazyList = _lazy_type(
    list,
    _ListEntries,
    _COMMON
    + "count index insert remove reverse sort __add__ __radd__ __mul__ __rmul__ __imul__ __lt__ __le__ __gt__ __ge__",
)
_LAZY = (_LazyDict, _LazyList)


def _large_value(key: int, number: int) -> Any:
    return _lent[key].large[number].value


class _Copier(pickle.Pickler):
    """Copies state, but only refers to the large values in it, which undo their own changes."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) in _LAZY and (entries := value._storm_entries) is not None:
            return _large_value, (entries.loan.key, entries.number)
        return NotImplemented


# Code that looks into a list or a dict, or at its exact type, and so would miss entries that have not been read.
_LOOKS_INSIDE = re.compile(
    rb"^\s*(import|from)\s.*\b(heapq|array|marshal|pprint)\b"
    rb"|\b(type\(|__class__\b).*\b(dict|list)\b"
    rb"|(?<![\w.])(dict|list)\.(?!fromkeys)[a-z_]",
    re.MULTILINE,
)
_examined: set[str] = set()


def _looks_inside(module: object) -> bool:
    path = str(getattr(module, "__dict__", {}).get("__file__") or "")
    installed = "-packages" in path
    if not path or path == __file__ or (path.startswith(os.path.dirname(os.__file__)) and not installed):
        return False
    if path.endswith(tuple(EXTENSION_SUFFIXES)):
        return True
    if installed or not os.path.isfile(path):
        return False
    with open(path, "rb") as source:
        return bool(_LOOKS_INSIDE.search(source.read()))


def _may_be_lazy() -> bool:
    global LAZY_STATE
    if LAZY_STATE is None and len(_examined) < len(sys.modules):
        for name, module in list(sys.modules.items()):
            if name not in _examined and _looks_inside(module):
                log(f"large values of the state are read whole, as {name} could tell otherwise; see storm.LAZY_STATE")
                LAZY_STATE = False
                break
            _examined.add(name)
    return LAZY_STATE is not False


class _Loan:
    """A key's state, which the worker has lent for this transaction.

    What an input does to it can be undone if no other input uses it meanwhile.
    """

    __slots__ = ("before", "costly", "key", "large", "loaded", "noted", "state", "timers", "undoing", "user", "users")

    def __init__(self, key: int, state: dict[str, Any]) -> None:
        self.key, self.state = key, state
        # The latest input to use it, the state as that found it, and the timers that it has set.
        self.user: Tuple | None = None
        self.before: bytes | None = None
        self.timers: list[list[int]] = []
        self.users = 0
        self.costly = False
        self.large: list[_Entries] = []

    def take_large(self, message: dict[str, Any]) -> None:
        # How to undo what the latest input has done to large values, and the entries that this covers.
        self.undoing: list[Callable[[], None]] = []
        self.noted: set[tuple[int, Any]] = set()
        self.loaded: list[_Entries] = []
        if "names" in message:
            self.state = self.attach(tuple(message["names"]))
        for name, ref in message.get("large", ()):
            self.state[name] = self.attach(tuple(ref))
        if not _may_be_lazy():
            self.state = _Saving().plain(self.state, "state", None)
            self.large, self.loaded = [], []

    def attach(self, read: Any) -> Any:
        if type(read) is not tuple:
            return read
        return (_ListEntries if read[1] else _DictEntries)(self, read).value

    def copy(self, value: object) -> bytes | None:
        try:
            if self.large:
                _Copier(buffer := io.BytesIO()).dump(value)
            copy = buffer.getvalue() if self.large else pickle.dumps(value)
        except (pickle.PicklingError, TypeError, AttributeError):
            self.before = None
            return None  # _save names what cannot be stored
        self.costly = len(copy) > _MOST_COPIED or (self.costly and value is not self.state)
        return copy

    def use(self, tup: Tuple) -> None:
        self.keep()
        if tup._settled:
            return
        if not self.users and (tup._careful or not self.costly):
            while tup._careful and self.large and self.loaded:
                entries = self.loaded.pop()
                if entries.value._storm_entries is None and len(entries.value) > _PAGE_ITEMS:
                    entries.adopt()
            self.before = self.copy(self.state)
        self.users += not tup._used
        self.user, tup._used = tup, True

    def keep(self) -> None:
        for timer in self.timers:
            sendMsgToParent({"command": "timer", "id": self.key, "tuple": timer})
        self.timers.clear()
        self.user = self.before = None
        if self.large:
            self.undoing.clear()
            self.noted.clear()

    def undo(self, tup: Tuple) -> bool:
        if self.user is not tup or self.before is None:
            return not tup._used
        while self.large and self.undoing:
            self.undoing.pop()()
        before, self.before = pickle.loads(self.before), None
        if before is not self.state:
            self.state.clear()
            self.state.update(before)
        self.timers.clear()
        return True

    def close(self) -> list[weakref.ref[Any]]:
        """Lets go of the large values, so that only those which the script has kept stay alive."""
        values = [weakref.ref(entries.value) for entries in self.large]
        for entries in self.large:
            entries.close()
            entries.value = None
        self.state, self.large, self.loaded = {}, [], []
        return values


_lent: dict[int, _Loan] = {}
# The keys whose inputs go back untried, until the worker has queued them behind one that failed. With 0 in it, all do.
_blocked: set[int] = set()
# What the bolt keeps for each open request, by its number.
_requests: dict[int, dict[str, Any]] = {}


_SCALARS = (str, int, float, bool, bytes, decimal.Decimal, Decimal, type(None))
_RESERVED = frozenset(("$bytes", "$decimal", "$unsupported", _PATCH))
# The other surrogates stand for bytes that are not UTF-8.
_HALF_PAIR = re.compile("[\ud800-\udc7f\udd00-\udfff]")


def _flaw(value: Any, depth: int = 0) -> str:
    """Says where in a value is something that cannot be stored, and why. The text goes on from the value's path."""
    kind = type(value)
    is_long = kind in (str, bytes) and len(value) > _MOST_BYTES // 4
    if is_long and len(value.encode(errors="replace") if kind is str else value) > _MOST_BYTES:
        return " is longer than the limit of 16 MiB"
    if kind is str:
        return "" if value.isascii() or not _HALF_PAIR.search(value) else " has half of a surrogate pair"
    if kind is int:
        return "" if -(1 << 63) <= value < 1 << 64 else " is an integer that does not fit in 64 bits"
    if kind in (decimal.Decimal, Decimal):
        _, digits, exponent = value.as_tuple()
        fits = value.is_finite() and max(len(digits), len(digits) + exponent, -exponent) <= _MOST_DIGITS
        return "" if fits else f" is a decimal that is not a number of at most {_MOST_DIGITS} digits"
    if kind in _SCALARS:
        return ""
    if kind not in (dict, list) and kind not in _LAZY:
        return f" is a {kind.__name__}; state holds dicts, lists, text, bytes, numbers and None"
    if depth > _MOST_DEPTH:
        return " is nested too deeply, or contains itself"
    is_dict = isinstance(value, dict)
    if kind in _LAZY and value._storm_entries is not None:
        items = value._storm_entries.touched()
    elif is_dict and depth and len(value) == 1 and not _RESERVED.isdisjoint(value):
        return f" has only the key {next(iter(value))!r}, which is reserved"
    else:
        items = value.items() if is_dict else enumerate(value)
    for key, item in items:
        if is_dict and (type(key) is not str or (not key.isascii() and _HALF_PAIR.search(key))):
            return f" has the key {key!r}, but only whole text keys can be stored"
        if flaw := _flaw(item, depth + 1):
            return f"[{key!r}]{flaw}" if is_dict else "[...]" + flaw
    return ""


def _fails_check(tup: Tuple) -> bool:
    """Fails an input that has left something in the state that cannot be stored."""
    if tup._loan is None or tup._settled or not tup._used or not (flaw := _flaw(tup._loan.state)):
        return False
    sendMsgToParent({"command": "unstorable"})
    reportError(f"TypeError: state{flaw}")
    fail(tup)
    return True


class _Saving:
    """Copies values for the worker. It refuses what would come back as something else, and so change later results."""

    def __init__(self) -> None:
        self.count = 0

    def entry(self, base: type, key: Any, value: Any, path: str, loan: _Loan | None) -> Any:
        if base is dict and type(key) is not str:
            raise TypeError(path + _flaw({key: None}))
        if type(value) in _SCALARS:
            return value
        return self.plain(value, f"{path}[{key!r}]" if base is dict else path + "[...]", loan)

    def plain(self, value: Any, path: str, loan: _Loan | None) -> Any:
        """Gives a large value of the loan as a patch, the first time that it is met."""
        if type(value) in _LAZY:
            if (entries := value._storm_entries) is not None:
                if entries.whole:
                    entries.load()
                elif entries.loan is loan and entries.saved is None:
                    return entries.patch(self, path)
                else:
                    loan = None
        elif type(value) not in (dict, list):
            raise TypeError(path + _flaw(value))
        elif len(value) == 1 and type(value) is dict and path != "state" and not _RESERVED.isdisjoint(value):
            raise TypeError(path + _flaw(value, 1))
        self.count += 1 + len(value)
        if isinstance(value, dict):
            return {name: self.entry(dict, name, item, path, loan) for name, item in value.items()}
        return [item if type(item) in _SCALARS else self.entry(list, 0, item, path, loan) for item in value]


def _save() -> None:
    """Sends nothing until it has read all that it needs, since one key may have been given another's large value."""
    saving, messages = _Saving(), []
    for key, loan in _lent.items():
        loan.keep()
        state = saving.plain(loan.state, "state", loan)
        patched = getattr(loan.state, "_storm_entries", None) is not None
        values = [state] if patched else [part for item in state.items() for part in item]
        messages.append({"command": "state", "id": key, "tuple": values})
    _load_kept([value for loan in _lent.values() if loan.large for value in loan.close()])
    for message in messages:
        sendMsgToParent(message)
    _lent.clear()


def _load_kept(values: list[weakref.ref[Any]]) -> None:
    """Reads the rest of the large values that the script still refers to, while the worker has them as they were."""
    if any(getattr(value(), "_storm_entries", None) is not None for value in values):
        gc.collect(1)  # what refers to them may be garbage
    for weak in values:
        value = weak()
        if value is None or (entries := value._storm_entries) is None:
            continue
        entries.value = value
        entries.load()
        while entries.loan.large:  # those that were in it
            entries.loan.large.pop().load()
        entries.loan.loaded.clear()


def _settle(tup: Tuple, failed: bool) -> None:
    loan = tup._loan
    if loan is None or tup._settled:
        return
    if (failed or tup._probe) and loan.undo(tup):
        sendMsgToParent({"command": "undone", "id": tup.id})
    if failed:
        _blocked.add(loan.key)
    if loan.user is tup:
        loan.keep()
    loan.users -= tup._used
    tup._settled = True


def _change_timer(tup: Tuple, at: float, wanted: bool) -> None:
    loan = tup._storm_loan()
    loan.timers.append([round(at * 1000), wanted])
    if loan.user is not tup:
        loan.keep()


def setTimer(tup: Tuple, at: float) -> None:
    """Has the bolt's timer method called for the tuple's key, at a time in Unix seconds."""
    _change_timer(tup, at, True)


def cancelTimer(tup: Tuple, at: float) -> None:
    """Undoes setTimer."""
    _change_timer(tup, at, False)


class Tuple:
    """A bolt's input."""

    # With `revisions: true`: the result that it is a row of, which revision it is (0 for a first row),
    # whether it revokes its values, and the values that it takes back.
    identity: str | None = None
    revision = 0
    revoked = False
    previous: list[Any] | None = None

    _loan: _Loan | None = None
    _used = _settled = _careful = _probe = _checked = False
    _at = 0.0
    _request: dict[str, Any] | None = None

    def __init__(self, id: str, component: str, stream: str, task: int, values: list[Any]) -> None:
        self.id = id
        self.component = component
        self.stream = stream
        self.task = task
        self.values = values

    def _storm_loan(self) -> _Loan:
        loan = self._loan
        if loan is None:
            raise RuntimeError("no managed state here: the bolt needs `state: true`, and a tick has no key")
        if _lent.get(loan.key) is not loan:
            raise RuntimeError("a tuple's state can be used only until the tuple is acked")
        if loan.user is not self:
            loan.use(self)
        return loan

    @property
    def state(self) -> dict[str, Any]:
        """The managed state of the tuple's key. Change it in place, before the tuple is acked."""
        return self._storm_loan().state

    @property
    def request(self) -> dict[str, Any]:
        """What this task keeps for the call that the tuple came of. It is freed when the call ends."""
        if self._request is None:
            raise RuntimeError("no request here: the bolt needs `completes: true`, and the tuple must come of a call")
        return self._request

    def __repr__(self) -> str:
        return f"<Tuple {self.values!r} from {self.component}, stream {self.stream}>"

    def is_heartbeat_tuple(self) -> bool:
        return self.task == -1 and self.stream == "__heartbeat"

    def is_tick_tuple(self) -> bool:
        return self.task == -1 and self.stream == "__tick"


def initComponent() -> tuple[dict[str, Any], dict[str, Any]]:
    """Shakes hands, and returns the config and the context. The run methods do this."""
    _host.connect()
    setup = _host.take(_host.commands)
    with open(os.path.join(setup["pidDir"], str(os.getpid())), "w"):
        sendMsgToParent({"pid": os.getpid(), "pipelines": True, "state": True, "large": True, "decimals": True})
    return setup["conf"], setup["context"]


def readCommand() -> Any:
    """Waits for the worker's next message."""
    return _host.take(_host.commands)


def _takes_turn(m: dict[str, Any]) -> bool:
    """Deals with a message that the bolt is not to see, and otherwise returns True."""
    if "state" in m:
        loan = _lent[m["key"]] = _Loan(m["key"], dict(m["state"]))
        if "large" in m or "names" in m:
            loan.take_large(m)
    if "read_at" in m:
        _host.read_at = m["read_at"]
    if m["task"] != -1:
        if time.monotonic() - _host.read_at > _PATIENCE_SECONDS:
            _blocked.add(0)
        if not _blocked or _blocked.isdisjoint((0, m["key"])):
            return True
        sendMsgToParent({"command": "late" if 0 in _blocked else "untried", "id": m["id"]})
    elif m["stream"] == "__save":
        _save()
    elif m["stream"] == "__resume" and "key" in m:
        _blocked.discard(m["key"])
    elif m["stream"] == "__resume":
        _blocked.clear()
    elif m["stream"] == "__forget":
        _requests.pop(m["request"], None)
    else:
        return True
    return False


def readTuple() -> Tuple:
    """Waits for a bolt's next input, which may be a heartbeat."""
    m = _host.take(_host.commands)
    while (m["task"] == -1 or "key" in m) and not _takes_turn(m):
        m = _host.take(_host.commands)
    tup = Tuple(m["id"], m["comp"], m["stream"], m["task"], m["tuple"])
    if "change" in m:
        vars(tup).update(m["change"])
    if "key" in m:
        tup._loan, tup._at = _lent[m["key"]], m.get("at", 0) / 1000
        if "undo" in m:
            tup._careful, tup._probe, tup._checked = True, m["undo"] == "always", "check" in m
    elif "request" in m:
        tup._request = _requests.setdefault(m["request"], {})
    return tup


class _Component:
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        """Is called once, before all else."""

    def run(self) -> None:
        """Serves the worker until it stops. An exception ends the process, which is then restarted."""
        global _is_spout
        _is_spout = isinstance(self, Spout)
        conf, context = initComponent()
        try:
            self.initialize(conf, context)
            self._storm_serve()
        except Exception:
            reportError(traceback.format_exc())
            last_resort = threading.Timer(_EXIT_SECONDS, os._exit, [1])  # an exit waits for the script's own threads
            last_resort.daemon = True
            last_resort.start()
            sys.exit(1)
        finally:
            _host.flush()

    def _storm_serve(self) -> None:
        raise NotImplementedError


class Bolt(_Component):
    """A bolt that anchors, acks and fails for itself."""

    def process(self, tup: Tuple) -> None:
        """Is called for each input and tick."""

    def timer(self, tup: Tuple, at: float) -> None:
        """Is called when a timer fires. The tuple has its key's values and state."""

    def complete(self, tup: Tuple, round: int) -> None:
        """Is called when a request has no tuple left. Emits are anchored to it, and an exception fails it."""

    def _storm_complete(self, tup: Tuple) -> None:
        global _anchored
        _anchored = f',"anchors":["{tup.id}"]'
        try:
            self.complete(tup, tup.values[0])
        except Exception:
            reportError(traceback.format_exc())
            fail(tup)
        else:
            ack(tup)
        _anchored = ""

    def _storm_serve(self) -> None:
        while True:
            tup = readTuple()
            if tup.task == -1 and tup.is_heartbeat_tuple():
                sync()
            elif tup.task == -1 and tup.stream == "__timer":
                self.timer(tup, tup._at)
                ack(tup)
            elif tup.task == -1 and tup.stream == "__complete":
                self._storm_complete(tup)
            else:
                self._storm_handle(tup)

    def _storm_handle(self, tup: Tuple) -> None:
        self.process(tup)


# Formatting a stack takes far longer than processing a tuple, and bad tuples mostly fail in the same few places.
_stacks: dict[object, str] = {}


def _describe(error: BaseException | None) -> str:
    """Returns the tracebacks of an error and of those that led to it."""
    parts: list[str] = []
    while error is not None and len(parts) < _MOST_CHAINED:
        at, places = error.__traceback__, []
        while at is not None:
            places.append((at.tb_frame.f_code, at.tb_lasti))
            at = at.tb_next
        if len(_stacks) > _MOST_STACKS:
            _stacks.clear()
        if (key := tuple(places)) not in _stacks:
            _stacks[key] = "".join(["Traceback (most recent call last):\n", *traceback.format_tb(error.__traceback__)])
        parts.append(_stacks[key] + "".join(traceback.format_exception_only(type(error), error)))
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return "\nThat led to another exception:\n\n".join(reversed(parts))


class BasicBolt(Bolt):
    """A bolt whose emits are anchored to the input. Returning acks that, and an exception fails it."""

    def _storm_handle(self, tup: Tuple) -> None:
        global _anchored
        _anchored = f',"anchors":["{tup.id}"]'
        try:
            self.process(tup)
        except Exception as error:
            reportError(_describe(error))
            fail(tup)
        else:
            ack(tup)


class Spout(_Component):
    """A source of tuples."""

    def activate(self) -> None:
        """Is called before nextTuple starts to be."""

    def deactivate(self) -> None:
        """Is called when nextTuple stops being."""

    def ack(self, id: Any) -> None:
        """Is called when a tuple emitted with an id has been processed."""

    def fail(self, id: Any) -> None:
        """Is called when one has not. Emit it again, with the same id."""

    def nextTuple(self) -> None:
        """Emits what is ready, if anything."""

    def _storm_serve(self) -> None:
        while True:
            message = _host.take(_host.commands)
            command = message["command"]
            if command == "next":
                self._storm_produce(message.get("count", 1))
            elif command in ("ack", "fail"):
                getattr(self, command)(message["id"])
            elif command in ("activate", "deactivate"):
                getattr(self, command)()
            sync()

    def _storm_produce(self, count: int) -> None:
        global _finished
        deadline, enough, _finished = time.monotonic() + _NEXT_SECONDS, _emitted + count, False
        while _emitted < enough and not _finished:
            before = _emitted
            self.nextTuple()
            if _emitted == before or time.monotonic() > deadline:
                return
