"""Uses every part of the protocol. As a spout it emits three tuples, and fails one; as a bolt it routes them."""

import json
import sys
from typing import Any

import storm


class Source(storm.Spout):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.due: list[Any] = [0, "0", {"n": [7]}]
        if conf.get("broken"):
            raise KeyError("cannot initialize")

    def activate(self) -> None:
        storm.log("activated")

    def deactivate(self) -> None:
        storm.logWarn("deactivated")

    def nextTuple(self) -> None:
        if self.due:
            id = self.due.pop(0)
            storm.emit([json.dumps(id)], id=id)
        else:
            storm.finish()

    def ack(self, id: Any) -> None:
        storm.log(f"acked {id!r}")

    def fail(self, id: Any) -> None:
        storm.log(f"failed {id!r}")
        storm.emit(["replay"], id=id)


class Router(storm.Bolt):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.held: list[storm.Tuple] = []
        self.last = max(int(task) for task, component in context["task->component"].items() if component == "direct")
        storm.emit([conf["greeting"], conf["topology.name"], context], stream="hello")

    def process(self, tup: storm.Tuple) -> None:
        if not tup.is_tick_tuple():
            self.held.append(tup)
            return
        for held in self.held:
            if held.values == ["0"]:
                storm.reportError("zero is unwelcome")
                storm.fail(held)
                continue
            tasks = storm.emit([held.values[0], held.component], anchors=[held, tup])
            storm.emitDirect(self.last, [held.values[0], tasks], stream="chosen", anchors=[held])
            storm.ack(held)
        self.held.clear()
        storm.ack(tup)
        storm.rpcMetrics("period", tup.values[0])


(Source() if sys.argv[1] == "spout" else Router()).run()
