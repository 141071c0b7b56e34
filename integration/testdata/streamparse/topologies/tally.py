from typing import ClassVar

from bolts.totals import Report, Totals
from spouts.words import Words
from streamparse import Grouping, Topology


class Tally(Topology):
    config: ClassVar = {"rounds": 10, "sudo_user": None}
    words = Words.spec()
    totals = Totals.spec(
        inputs={words: Grouping.fields("word")},
        par={"prod": 2, "laptop": 3},
        config={"topology.tick.tuple.freq.secs": 0.1},
    )
    report = Report.spec(
        inputs={totals["totals"]: Grouping.GLOBAL}, config={"small": 1e-7, "list": [0.5, 2**53 + 1], "face": "😀"}
    )
