"""Passes on a name and a value, and adds the value's type to a trail."""

import storm


class Echo(storm.BasicBolt):
    def process(self, tup: storm.Tuple) -> None:
        name, value, trail = tup.values
        storm.emit([name, value, f"{trail} {type(value).__name__}"])


Echo().run()
