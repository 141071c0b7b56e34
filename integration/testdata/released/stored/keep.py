"""Keeps each shop's ids, and emits them at the end of input, by a timer that only the shop's first tuple sets."""

import storm

END = 7_000_000_000


class Keep(storm.BasicBolt):
    def process(self, tup: storm.Tuple) -> None:
        if not tup.state:
            tup.state["first"] = {"raw": b"\xff", "list": [1.5, None, True, 2**60 + 1], "word": tup.values[5]}
            storm.setTimer(tup, END)
        tup.state.setdefault("ids", []).append(int(tup.values[0]))

    def timer(self, tup: storm.Tuple, at: float) -> None:
        storm.emit([tup.values[0], tup.state["ids"], tup.state["first"]])


Keep().run()
