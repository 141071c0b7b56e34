"""Keeps a small and a large dict, and remembers the large one itself. Each line is a command."""

from typing import Any

import storm

UNSTORABLE = {"key": {None: 1}, "half": "\ud83d", "set": {1}, "long": 1 << 64}


class Keeper(storm.BasicBolt):
    kept: Any = None

    def process(self, tup: storm.Tuple) -> None:
        command, state = tup.values[0], tup.state
        if command == "fill":
            state["small"] = {"z": 0, "a": 0}
            state["large"] = {f"k{i}": i for i in range(2999, -1, -1)}
            state["count"] = 0
            return
        large = state["large"]
        state["count"] += 1
        if command in UNSTORABLE:
            large["k7"] = UNSTORABLE[command]
        elif command == "rotate":
            for each in (large, state["small"]):
                oldest = next(iter(each))
                each[oldest] = each.pop(oldest)
        elif command == "keep":
            self.kept = large
        elif command == "drop":
            state["large"] = {}
        elif command == "kept":
            command = f"{len(self.kept)} {self.kept['k7']}"
        else:
            ends = [next(iter(large)), next(reversed(large))]
            command = " ".join([*state, *state["small"], *ends, str(large["k7"]), str(state["count"])])
        storm.emit([command])


Keeper().run()
