from typing import Any

from streamparse import ReliableSpout


class Words(ReliableSpout):
    outputs = ("word",)

    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.words = ["wind", "rain", "wind"] * conf["rounds"]

    def next_tuple(self) -> None:
        if self.words:
            self.emit([self.words.pop()], tup_id=len(self.words))
