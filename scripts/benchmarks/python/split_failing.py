"""The word count's split, which raises on a bad line. With an argument, it counts lines in managed state."""

import sys

import storm

WITH_STATE = len(sys.argv) > 1


class Split(storm.BasicBolt):
    def process(self, tup: storm.Tuple) -> None:
        if WITH_STATE:
            tup.state["lines"] = tup.state.get("lines", 0) + 1
        if tup.values[1] == "!":
            raise ValueError("it is a bad line")
        for word in tup.values[1].split(" "):
            storm.emit([word])


Split().run()
