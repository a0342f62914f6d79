import re
import runpy
from pathlib import Path


def test_the_dense_survey_is_located_within_its_spacing(capsys):
    runpy.run_path(Path(__file__).parents[2] / "scripts/paper_experiments.py")["main"](["dense_survey"])
    errors = dict(re.findall(r"queries: ([a-z ]+) \|.*\| ([\d.]+) cm", capsys.readouterr().out))
    assert list(errors) == ["projection", "hypotheses", "our default"]
    assert float(errors["our default"]) < float(errors["projection"]) < 15
