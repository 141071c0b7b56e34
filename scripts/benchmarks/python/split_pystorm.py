"""The word count's split, on pystorm."""

from typing import Any

import pystorm


class Split(pystorm.Bolt):
    def process(self, tup: Any) -> None:
        for word in tup.values[0].split(" "):
            self.emit([word])


Split().run()
