"""Emits each line, and then raises for a bad one, exits for a fatal one or takes its time over a slow one."""

import os
import time

import storm


class Picky(storm.BasicBolt):
    def process(self, tup: storm.Tuple) -> None:
        line = tup.values[0]
        storm.emit([line])
        if line.startswith("bad"):
            raise ValueError(line)
        if line.startswith("fatal"):
            time.sleep(0.5)
            os._exit(1)
        if line.startswith("slow"):
            time.sleep(1)


Picky().run()
