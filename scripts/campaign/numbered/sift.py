"""Drops the numbers that the campaign calls bad."""

import storm


class Sift(storm.BasicBolt):
    def process(self, tup: storm.Tuple) -> None:
        if tup.values[0] % 97 != 0:
            storm.emit(tup.values)


Sift().run()
