"""Emits each input's text in capitals."""

import storm


class Shout(storm.BasicBolt):
    def process(self, tup: storm.Tuple) -> None:
        storm.emit([tup.values[0].upper()])


Shout().run()
