"""A spout on no adapter, which counts to ten. Its first three starts crash, hang and send nonsense."""

import json
import os
import sys
import time
from typing import Any


def read() -> Any:
    return json.loads("".join(iter(sys.stdin.readline, "end\n")))


def send(**message: object) -> None:
    print(json.dumps(message, indent=1), "end", sep="\r\n", end="\r\n", flush=True)


with open(os.path.join(os.environ["DIR"], "starts"), "a") as starts:
    start = starts.tell()
    starts.write(".")
read()
send(pid=os.getpid())
number = 0
while True:
    if read()["command"] == "next":
        number += 1
        if number == 5 and start == 0:
            raise RuntimeError("the source is gone")
        if number == 5 and start == 1:
            time.sleep(3600)
        if number == 5 and start == 2:
            send(command="dance")
        if number <= 10:
            print("no line end after this", end="")
            send(command="emit", tuple=[number], id=number)
            assert read() == [2]
        else:
            send(command="finish")
    send(command="sync")
