"""A bolt that does to each line what the line says, and then passes it on. It marks first tries in $DIR."""

import os
import subprocess
import sys
import time
from typing import Any

import storm

print("printed at import")


def first_time(what: str) -> bool:
    mark = os.path.join(os.environ["DIR"], what + ".mark")
    if os.path.exists(mark):
        return False
    with open(mark, "w"):
        return True


class Trouble(storm.BasicBolt):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.conf = conf
        if conf.get("broken"):
            raise KeyError("cannot initialize")

    def process(self, tup: storm.Tuple) -> None:
        line = tup.values[0]
        if line == "print":
            print('stray {"command": "fail"}\nend')
            os.system("echo from a subprocess")
        elif line == "flood":
            sys.stderr.write(("x" * 999 + "\n") * 3000)
        elif (line == "crash-once" and first_time(line)) or line == "crash-always":
            os._exit(3)
        elif line == "hang-once" and first_time(line):
            time.sleep(3600)
        elif line == "raise":
            raise ValueError("no good with " + self.conf.get("password", "nothing"))
        elif line.startswith("slow"):
            time.sleep(0.02)
        elif line == "spawn":
            subprocess.Popen(["sh", "-c", "trap '' TERM HUP; sleep 600 & sleep 600"], start_new_session=True)
        elif line == "huge":
            storm.emit([2**70])
        elif line == "set":
            storm.emit([{1, 2}])
        elif line == "two":
            storm.emit([1, 2])
        elif line == "astray":
            storm.emit([line], stream="nowhere")
        storm.emit([line])


Trouble().run()
