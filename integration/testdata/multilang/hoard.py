"""Keeps a large dict, a long list and many names under one key. Each line has a command and a number."""

import storm


class Hoard(storm.BasicBolt):
    def process(self, tup: storm.Tuple) -> None:
        command, n = tup.values[0].split()[0], int(tup.values[0].split()[1])
        state = tup.state
        if command == "fill":
            state.update({f"name{i}": i for i in range(n)})
            state["deep"] = {"users": {f"user{i}": {"visits": i} for i in range(n)}}
            state["log"] = list(range(n))
        elif command == "sum":
            names = sum(value for name, value in state.items() if name.startswith("name"))
            visits = sum(user["visits"] for user in state["deep"]["users"].values())
            storm.emit([[names, visits, sum(state["log"]), len(state["log"])]])
        else:
            state[f"name{n}"] += 1
            state["deep"]["users"][f"user{n}"]["visits"] += 2
            state["log"].append(n)
            state["log"].pop(0)
            if command == "fail":
                raise ValueError("it is a bad line")


Hoard().run()
