import subprocess
import sys
import unittest

from durations import parse, render


class Parse(unittest.TestCase):
    def test_durations(self):
        known = {"45s": 45, "1h30m": 5400, " 2d 4 H ": 187200, "1w1s": 604801, "0m": 0}
        for text, seconds in known.items():
            self.assertEqual(parse(text), seconds, text)

    def test_other_texts(self):
        for text in ("", " ", "12", "h", "-1h", "1.5h", "1y", "30m1h", "1h1h", "1h and 2m"):
            with self.assertRaises(ValueError, msg=text):
                parse(text)


class Render(unittest.TestCase):
    def test_largest_units(self):
        for seconds, text in {0: "0s", 59: "59s", 5400: "1h30m", 694861: "1w1d1h1m1s"}.items():
            self.assertEqual(render(seconds), text)

    def test_negative(self):
        with self.assertRaises(ValueError):
            render(-1)


class CommandLine(unittest.TestCase):
    def run_with(self, *arguments):
        argv = [sys.executable, "durations.py", *arguments]
        return subprocess.run(argv, capture_output=True, text=True)

    def test_sum(self):
        self.assertEqual(self.run_with("1h", "45m", "20m").stdout, "2h5m\n")

    def test_bad_duration(self):
        done = self.run_with("1h", "soon")
        self.assertEqual(done.returncode, 2)
        self.assertIn("soon", done.stderr)
