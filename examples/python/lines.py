"""A spout that emits some lines, replays those that fail, and then ends."""

from collections import deque
from typing import Any

import storm

LINES = ["the wind rose in the night", "the rain came with the wind", "by morning the gale had gone"]


class Lines(storm.Spout):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.due = deque(range(conf["rounds"] * len(LINES)))

    def nextTuple(self) -> None:
        if self.due:
            number = self.due.popleft()
            storm.emit([LINES[number % len(LINES)]], id=number)
        else:
            storm.finish()

    def fail(self, id: int) -> None:
        self.due.append(id)


Lines().run()
