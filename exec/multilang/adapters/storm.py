"""Spouts and bolts for gale, with the API of Storm's module of this name.

Input is read, and output written, many messages at a time. Output leaves when
the script runs out of input, and otherwise within FLUSH_SECONDS.
"""

from __future__ import annotations

import atexit
import base64
import datetime
import decimal
import json
import opcode
import os
import pickle
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from json.encoder import encode_basestring_ascii as _quote
from types import CodeType, FrameType
from typing import Any

FLUSH_SECONDS = 0.05
_END = "\nend\n"
_MAX_GATHERED = 4096
_NEXT_SECONDS = 0.005
_EXIT_SECONDS = 1
# An input with state that has been read, and has then waited this long, goes back so that it cannot hold up a commit.
_PATIENCE_SECONDS = 1
# State of more bytes is copied before each input only once one has failed.
_MOST_COPIED = 4096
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
        self.task_ids: deque[list[int]] = deque()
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
        """Returns the next of commands or task_ids. One thread reads for all."""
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
        self.read_at = time.monotonic()
        seam = b"".join(part[-4:] for part in self.partial[-4:])
        self.partial.append(data)
        if b"\nend\n" not in seam + data:
            return
        whole, _, rest = b"".join(self.partial).rpartition(b"\nend\n")
        self.partial = [rest]
        text = b"[" + whole.replace(b"\nend\n", b",") + b"]"
        hook = _revive if b'{"$' in whole else None
        for message in json.loads(text, object_hook=hook):
            (self.task_ids if type(message) is list else self.commands).append(message)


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
        ids: list[int] = _host.take(_host.task_ids)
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


class _Loan:
    """A key's state, which the worker has lent for this transaction.

    What an input does to it can be undone if no other input uses it meanwhile.
    """

    __slots__ = ("before", "key", "large", "state", "timers", "user", "users")

    def __init__(self, key: int, state: dict[str, Any]) -> None:
        self.key, self.state = key, state
        # The latest input to use it, the state as that found it, and the timers that it has set.
        self.user: Tuple | None = None
        self.before: bytes | None = None
        self.timers: list[list[int]] = []
        self.users = 0
        self.large = False

    def use(self, tup: Tuple) -> None:
        self.keep()
        if tup._settled:
            return
        if not self.users and (tup._careful or not self.large):
            try:
                self.before = pickle.dumps(self.state)
                self.large = len(self.before) > _MOST_COPIED
            except (pickle.PicklingError, TypeError, AttributeError):
                pass  # _save names what cannot be stored
        self.users += not tup._used
        self.user, tup._used = tup, True

    def keep(self) -> None:
        for timer in self.timers:
            sendMsgToParent({"command": "timer", "id": self.key, "tuple": timer})
        self.timers.clear()
        self.user = self.before = None

    def undo(self, tup: Tuple) -> bool:
        if self.user is not tup or self.before is None:
            return not tup._used
        self.state.clear()
        self.state.update(pickle.loads(self.before))
        self.timers.clear()
        return True


_lent: dict[int, _Loan] = {}
# The keys whose inputs go back untried, until the worker has queued them behind one that failed. With 0 in it, all do.
_blocked: set[int] = set()
# What the bolt keeps for each open request, by its number.
_requests: dict[int, dict[str, Any]] = {}


def _check_storable(value: object, path: str) -> None:
    """Refuses what would come back as something else, and so give other results after a commit."""
    if type(value) is dict:
        for name, item in value.items():
            if type(name) is not str:
                raise TypeError(f"{path} has the key {name!r}, but only text keys can be stored")
            _check_storable(item, f"{path}[{name!r}]")
    elif type(value) is list:
        for item in value:
            _check_storable(item, path + "[...]")
    elif value is not None and type(value) not in (str, int, float, bool, bytes, decimal.Decimal, Decimal):
        raise TypeError(f"{path} is a {type(value).__name__}; state holds dicts, lists, text, bytes, numbers and None")


def _save() -> None:
    for key, loan in _lent.items():
        loan.keep()
        _check_storable(loan.state, "state")
        values = [part for item in loan.state.items() for part in item]
        sendMsgToParent({"command": "state", "id": key, "tuple": values})
    _lent.clear()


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
    _used = _settled = _careful = _probe = False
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
        sendMsgToParent({"pid": os.getpid(), "pipelines": True, "state": True, "decimals": True})
    return setup["conf"], setup["context"]


def readCommand() -> Any:
    """Waits for the worker's next message."""
    return _host.take(_host.commands)


def _takes_turn(m: dict[str, Any]) -> bool:
    """Deals with a message that the bolt is not to see, and otherwise returns True."""
    if "state" in m:
        _lent[m["key"]] = _Loan(m["key"], dict(m["state"]))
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
            tup._careful, tup._probe = True, m["undo"] == "always"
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
