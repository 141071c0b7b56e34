"""A shell bolt that doubles its input. It speaks Storm's protocol itself, since the jar has no adapter."""

import json
import os
import sys
from typing import Any


def read() -> Any:
    return json.loads("".join(iter(input, "end")))


def send(**message: object) -> None:
    sys.stdout.write(json.dumps(message) + "\nend\n")
    sys.stdout.flush()


read()
send(pid=os.getpid())
while True:
    message = read()
    if message["stream"] == "__heartbeat":
        send(command="sync")
    else:
        send(command="emit", anchors=[message["id"]], tuple=[2 * message["tuple"][0]], need_task_ids=False)
        send(command="ack", id=message["id"])
