"""A bolt that emits each word's running total."""

from collections import Counter

import storm


class Count(storm.BasicBolt):
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()

    def process(self, tup: storm.Tuple) -> None:
        word = tup.values[0]
        self.counts[word] += 1
        storm.emit([word, self.counts[word]])


Count().run()
