"""Counts lines in managed state, and emits each total at the end of input. Dies once, in the midst of a transaction."""

import os

import storm

END = 4_000_000_000


class Tally(storm.BasicBolt):
    def process(self, tup: storm.Tuple) -> None:
        state = tup.state
        state["count"] = state.get("count", 0) + 1
        state["last"] = {"raw": b"\xff", "list": [1.5, None]}
        if tup.values[0] == "unstorable":
            state["seen"] = {1: 2}
        if state["count"] == 700 and not os.path.exists("died"):
            open("died", "w").close()
            os._exit(1)
        storm.setTimer(tup, END)
        storm.setTimer(tup, END + 1)
        storm.cancelTimer(tup, END + 1)

    def timer(self, tup: storm.Tuple, at: float) -> None:
        assert at == END and tup.state.pop("last") == {"raw": b"\xff", "list": [1.5, None]}
        storm.emit([tup.values[0], tup.state["count"]])


Tally().run()
