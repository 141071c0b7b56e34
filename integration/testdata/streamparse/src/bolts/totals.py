from collections import Counter
from typing import Any

from streamparse import BatchingBolt, Bolt, Stream


class Totals(BatchingBolt):
    outputs = (Stream(fields=["word", "total"], name="totals"),)

    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.totals: Counter[str] = Counter()

    def group_key(self, tup: Any) -> Any:
        return tup.values.word

    def process_batch(self, key: str, tups: list[Any]) -> None:
        self.totals[key] += len(tups)
        self.emit([key, self.totals[key]], stream="totals")


class Report(Bolt):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.suffix = "{unit}, {small!r} {list} {face}".format_map(conf)

    def process(self, tup: Any) -> None:
        self.logger.info(f"total of {tup.values.word} is {tup.values.total} * {self.suffix}")
