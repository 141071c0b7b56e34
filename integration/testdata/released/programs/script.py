"""Uses each documented name of the Python adapter. Its argument chooses a component."""

import os
import sys
from datetime import datetime, timezone
from typing import Any

import storm

END = 7_000_000_000


class Source(storm.Spout):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.words: list[str] = conf["words"]
        self.due = list(range(len(self.words)))
        self.acked: list[int] = []
        self.open = len(self.words)
        self.active = False

    def activate(self) -> None:
        self.active = True

    def deactivate(self) -> None:
        self.active = False

    def nextTuple(self) -> None:
        assert self.active
        if self.due:
            id = self.due.pop()
            storm.emit([self.words[id]], id=id)
        elif self.acked:
            storm.emit([self.acked.pop()], stream="acked")
        elif not self.open:
            storm.finish()

    def ack(self, id: Any) -> None:
        self.acked.append(id)
        self.open -= 1

    def fail(self, id: Any) -> None:
        self.due.append(id)


class Judge(storm.Bolt):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.chosen = next(int(task) for task, name in context["task->component"].items() if name == "chosen")
        self.failed = False

    def process(self, tup: storm.Tuple) -> None:
        word = tup.values[0]
        if word == "never":
            storm.reject(tup, "not this")
        elif word == "once" and not self.failed:
            self.failed = True
            storm.log("failing")
            storm.reportError("failing")
            storm.fail(tup)
        else:
            at = datetime(2026, 3, 14, tzinfo=timezone.utc)
            values = [2**62, 1.5, b"\xff", None, True, {1: "é"}, at, tup.component, tup.stream]
            tasks = storm.emit([word, os.environ["MOOD"], values], anchors=[tup])
            assert len(tasks) > 0
            storm.emitDirect(self.chosen, [word], stream="chosen", anchors=[tup])
            storm.rpcMetrics("judged", 1)
            storm.ack(tup)


class Ticked(storm.Bolt):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.held: list[storm.Tuple] = []

    def process(self, tup: storm.Tuple) -> None:
        if not tup.is_tick_tuple():
            self.held.append(tup)
        while self.held and tup.is_tick_tuple():
            held = self.held.pop()
            assert held.values[2][:3] == [2**62, 1.5, b"\xff"]
            storm.emit([held.values[0]], anchors=[held])
            storm.ack(held)


class Tally(storm.BasicBolt):
    def process(self, tup: storm.Tuple) -> None:
        tup.state["n"] = tup.state.get("n", 0) + 1
        storm.setTimer(tup, END)
        storm.setTimer(tup, END + 1)
        storm.cancelTimer(tup, END + 1)

    def timer(self, tup: storm.Tuple, at: float) -> None:
        storm.emit([tup.values[0], tup.state.pop("n"), at])


class Gather(storm.BasicBolt):
    def process(self, tup: storm.Tuple) -> None:
        tup.request["n"] = tup.request.get("n", 0) + 1

    def complete(self, tup: storm.Tuple, round: int) -> None:
        storm.emit([[tup.request["n"], round]])


components: dict[str, Any] = {"source": Source, "judge": Judge, "ticked": Ticked, "tally": Tally, "gather": Gather}
components[sys.argv[1]]().run()
