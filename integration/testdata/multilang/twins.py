"""Does the same at random to its state and to a plain twin, and emits whether they agree. Each line is a seed."""

import copy
import json
import random
from typing import Any

import storm

storm._MOST_CACHED = 100_000  # so that some values do not fit


def fresh(r: random.Random, depth: int = 0) -> Any:
    size, kind = r.choice([0, 3, 300, 900]), r.randrange(8 if depth else 2)
    if kind == 0 and depth < 2:
        return {f"k{i}": fresh(r, depth + 1 + (i > 1)) for i in range(size)}
    if kind == 1 and depth < 2:
        return [fresh(r, depth + 1 + (i > 1)) for i in range(size)]
    return r.choice([None, r.randrange(99), "x" * r.randrange(40), [1], {"n": 1}])


def act(r: random.Random, state: Any) -> Any:
    at = state
    while r.random() < 0.75:
        key: Any = f"k{r.randrange(3)}" if isinstance(at, dict) else r.randrange(3)
        if (key in at if isinstance(at, dict) else key < len(at)) and isinstance(at[key], (dict, list)):
            at = at[key]
    name, index, value = f"k{r.randrange(r.choice([3, 1000]))}", r.randrange(-len(at), len(at) + 1), fresh(r, 1)
    if at is state and r.random() < 0.9:  # which would otherwise be loaded in most transactions
        return at.get(name)
    actions: list[Any]
    if r.random() < 0.03:
        actions = [lambda: copy.deepcopy(at), lambda: json.loads(json.dumps(at)), lambda: at == copy.copy(at)]
    elif isinstance(at, dict):
        actions = 8 * [lambda: at.get(name), lambda: at.update({name: value}), lambda: (name in at, len(at))]
        actions += 4 * [lambda: at.setdefault(name, value), lambda: at.pop(name, 0), lambda: at[name]]
        actions += 3 * [lambda: at.popitem()[0], lambda: next(reversed(at), 0), lambda: at.pop(next(iter(at), ""), 0)]
        actions += [lambda: " ".join(at), lambda: {**at}, lambda: at.update(k0=at["k1"], k1=at["k0"])]
        actions += [lambda: state.update(k2=at.pop("k1"))]
    else:
        actions = 8 * [lambda: at.append(value), lambda: at[index], lambda: at.__setitem__(index, value)]
        actions += 4 * [at.pop, lambda: at.pop(0), lambda: at[-3:], lambda: at.__delitem__(slice(2)), lambda: len(at)]
        actions += [lambda: at.insert(index, 7), at.reverse, lambda: [0] + at, lambda: 7 in at]  # noqa: RUF005
    try:
        action: Any = r.choice(actions)
        return action() if r.random() > 0.004 else at.clear()
    except LookupError as error:
        return type(error)


def run(seed: int, state: Any) -> list[Any]:
    r = random.Random(seed)
    for name in ("k0", "k1", "k2"):
        if not isinstance(state.get(name), (dict, list)) or len(state[name]) < 3:
            state[name] = fresh(r)
    if seed % 97 == 0:
        state.update({f"k{i}": "x" * 60 for i in range(3, 600)})
    return [brief(act(r, state)) for _ in range(4)]


def brief(value: Any) -> Any:
    """Leaves most large values unread."""
    return len(value) if isinstance(value, (dict, list)) and len(value) > 3 else copy.deepcopy(value)


class Twins(storm.BasicBolt):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.twin: Any = None
        self.failed: set[int] = set()

    def process(self, tup: storm.Tuple) -> None:
        seed = int(tup.values[0])
        if seed % 40 >= 20:  # as after a failure
            tup._careful = tup._checked = True
        if self.twin is None:
            self.twin = copy.deepcopy(tup.state)
        if tup._probe or (seed % 11 == 0 and seed not in self.failed):
            self.failed.add(seed)
            run(seed + 1, tup.state)
            raise ValueError("this is to be undone")
        same = run(seed, tup.state) == run(seed, self.twin)
        storm.emit([same and (seed % 100 < 99 or json.dumps(tup.state) == json.dumps(self.twin))])


Twins().run()
