"""scikit-learn's own tests of its five classes, run on ours from the installed package."""

import re
import subprocess
import sys
from xml.etree import ElementTree

PRIVATE = re.compile("has no attribute '(_check_alpha|_update_mean_variance)'")
PROGRAM = """
import pytest
from sklearn import naive_bayes
from plainbayes import sklearn as ours

for name, lookalike in [(name, getattr(ours, name)) for name in ours.__all__]:
    setattr(naive_bayes, name, lookalike)
pytest.main(["--pyargs", "sklearn.tests.test_naive_bayes", "--junitxml=results.xml",
             "-p", "no:cacheprovider", "--tb=line"])
"""


def test_only_tests_of_private_methods_fail(tmp_path):
    subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, check=True)
    tests = ElementTree.parse(tmp_path / "results.xml").findall(".//testcase")
    failures = {
        test.get("name"): outcome.get("message")
        for test in tests
        for outcome in test
        if outcome.tag in ("failure", "error")
    }
    assert {name: why for name, why in failures.items() if not PRIVATE.search(why)} == {}
    assert failures, "the private methods were there, so the originals were tested"
    assert sum(len(test) == 0 for test in tests) >= 60
