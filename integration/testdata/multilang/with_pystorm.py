"""Components on pystorm, chosen by the argument."""

import os
import sys
from typing import Any

import pystorm


class Numbers(pystorm.ReliableSpout):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.next, self.count, self.acked = 0, conf["count"], 0

    def next_tuple(self) -> None:
        if self.next < self.count:
            self.next += 1
            self.emit([self.next], tup_id=self.next, need_task_ids=self.next % 2 == 0)

    def ack(self, tup_id: int) -> None:
        super().ack(tup_id)
        self.acked += 1
        if self.acked == self.count:
            self.logger.warning("all are acked")


class Fragile(pystorm.Bolt):
    def process(self, tup: Any) -> None:
        mark = os.path.join(os.environ["DIR"], "raised.mark")
        if tup.values.n == 100 and not os.path.exists(mark):
            with open(mark, "w"):
                raise ValueError("one hundred is too many")
        if tup.values.n == 1:
            print("a stray {print} from pystorm", flush=True)
        assert len(self.emit([tup.values.n], need_task_ids=True)) == 2


class Batches(pystorm.BatchingBolt):
    def group_key(self, tup: Any) -> Any:
        return tup.values.n % 3

    def process_batch(self, key: int, tups: list[Any]) -> None:
        self.emit(["ticked", [tup.values.n for tup in tups]])


class Tickless(pystorm.TicklessBatchingBolt):
    secs_between_batches = 0.2

    def process_batch(self, key: None, tups: list[Any]) -> None:
        self.emit(["tickless", [tup.values.n for tup in tups]])


class Echo(pystorm.Bolt):
    def process(self, tup: Any) -> None:
        self.emit([tup.values.name, tup.values.value, " pystorm"])


globals()[sys.argv[1]]().run()
