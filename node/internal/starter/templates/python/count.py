"""Emits each word's running total. tup.state belongs to the word, and outlives crashes and restarts."""

import storm


class Count(storm.BasicBolt):
    def process(self, tup: storm.Tuple) -> None:
        tup.state["count"] = tup.state.get("count", 0) + 1
        storm.emit([tup.values[0], tup.state["count"]])


Count().run()
