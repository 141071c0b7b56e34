"""Keeps a history for each key. It changes that and emits before it raises: always if bad, and twice if flaky."""

import collections
import os
import time

import storm

tries: collections.Counter[int] = collections.Counter()


class Picky(storm.BasicBolt):
    def process(self, tup: storm.Tuple) -> None:
        _, kind, number = tup.values[:3]
        tup.state["count"] = tup.state.get("count", 0) + 1
        latest = tup.state.setdefault("latest", [])
        latest.append(number)
        del latest[: -int(os.environ["KEPT"])]
        storm.emit([number, tup.state["count"], sum(latest), os.getpid()])
        tries[number] += 1
        if kind == "bad" or (kind == "flaky" and tries[number] < 3):
            storm.setTimer(tup, 1)
            raise ValueError(kind)
        if kind == "slow":
            time.sleep(1)

    def timer(self, tup: storm.Tuple, at: float) -> None:
        storm.emit([-1, 0, 0, 0])


Picky().run()
