"""Says what each input does to earlier rows."""

import storm


class Revised(storm.BasicBolt):
    def process(self, tup: storm.Tuple) -> None:
        storm.emit([f"{tup.revision} {tup.revoked} {tup.previous and tup.previous[3]} {tup.values[3]}".lower()])


Revised().run()
