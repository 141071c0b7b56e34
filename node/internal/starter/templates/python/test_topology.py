"""Runs the whole topology in a folder of its own, where it finds the test's input.txt."""

import json
import subprocess
import tempfile
import unittest
from pathlib import Path

TOPOLOGY = Path(__file__).resolve().with_name("topology.yaml")


class TopologyTest(unittest.TestCase):
    def test_words_are_counted_in_any_case(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "input.txt").write_text("The wind\nthe rain\n")
            printed = subprocess.check_output(["gale", "run", TOPOLOGY], cwd=folder)
        totals = {row["word"]: row["count"] for row in map(json.loads, printed.splitlines())}
        self.assertEqual(totals, {"the": 2, "wind": 1, "rain": 1})
