"""Emits each word of a line, in lower case. gale supplies the storm module."""

import storm


class Split(storm.BasicBolt):
    def process(self, tup: storm.Tuple) -> None:
        for word in tup.values[0].lower().split():
            storm.emit([word])


Split().run()
