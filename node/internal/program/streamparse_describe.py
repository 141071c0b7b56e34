"""Writes a streamparse topology as Flux. The arguments are the topology's file and the file to write."""

import importlib
import json
import os
import runpy
import sys

MODULE = "gale_topology"

path, output = sys.argv[1:]
sys.dont_write_bytecode = True
sys.path += [os.path.abspath("src"), os.path.dirname(path)]
base = importlib.import_module("streamparse").Topology
names = runpy.run_path(path, run_name=MODULE)

found = [c for c in names.values() if isinstance(c, type(base)) and c is not base]
if not found:
    sys.exit("it has no subclass of streamparse.Topology")
topology = next((c for c in found if c.__module__ == MODULE), found[0])
with open(output, "w", encoding="utf-8") as file:
    json.dump({**topology.to_flux_dict(""), "config": topology.config}, file, allow_nan=False)
