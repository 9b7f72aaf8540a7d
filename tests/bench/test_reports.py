import csv
import json
from pathlib import Path
from statistics import median

import pytest
from typer.testing import CliRunner

from trigrad import InputError
from trigrad.bench.results import Cell, load_benchmark
from trigrad.cli.main import app

# A real run, as format 1 saved it. Every later release must open it: never edit this file.
SAVED = Path(__file__).with_name("fixtures") / "format-1.json"


def bench(*arguments):
    return CliRunner().invoke(app, ["bench", *map(str, arguments)], catch_exceptions=False)


def edited(tmp_path, edit):
    fields = json.loads(SAVED.read_text())
    edit(fields)
    (tmp_path / "edited.json").write_text(json.dumps(fields))
    return tmp_path / "edited.json"


def test_format_1_opens_and_is_written_again_in_every_format(tmp_path):
    files = {kind: tmp_path / f"r.{kind}" for kind in ("json", "csv", "md", "html", "svg")}
    result = bench(SAVED, *(f"--out={file}" for file in files.values()))

    assert result.exit_code == 0
    assert load_benchmark(files["json"]).cells == load_benchmark(SAVED).cells
    for text in (result.stdout, files["md"].read_text("utf-8"), files["html"].read_text("utf-8")):
        assert "numpy tuned takes the lead from jax tuned" in text
    page = files["html"].read_text("utf-8")
    assert page.count("<svg") == 1 + 3  # one scaling chart, and a cold start for each size
    assert 'src="' not in page and 'href="http' not in page
    rows = list(csv.DictReader(files["csv"].read_text("utf-8").splitlines()))
    first, second = json.loads(SAVED.read_text())["cells"][0]["measurement"]["samples"]
    assert len(rows) == 21
    assert float(rows[0]["steps_per_second"]) == pytest.approx(1 / median(first + second))


def test_a_baseline_sets_the_exit_status(tmp_path):
    def slow_down(fields):
        measurement = fields["cells"][1]["measurement"]
        measurement["samples"] = [[1.5 * x for x in taken] for taken in measurement["samples"]]

    assert bench(SAVED, "--baseline", SAVED).exit_code == 0
    slower = bench(edited(tmp_path, slow_down), "--baseline", SAVED, "--json")
    assert slower.exit_code == 1
    assert json.loads(slower.stdout)["comparison"]["changes"][1]["verdict"] == "slower"
    assert bench(edited(tmp_path, lambda f: f["cells"].clear()), "--baseline", SAVED).exit_code == 3


@pytest.mark.parametrize(("status", "code"), [("wrong", 1), ("timed out", 3), ("skipped", 0)])
def test_a_cell_without_a_speed_sets_the_exit_status(tmp_path, status, code):
    failure = {"status": status, "reason": "because", "measurement": None}
    result = bench(edited(tmp_path, lambda fields: fields["cells"][0].update(failure)))
    assert result.exit_code == code
    assert f"numpy plain, {status}. because" in result.stdout


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda f: f.update(format=2), "has format 2.*Upgrade"),
        (lambda f: f.pop("kind"), "not a saved benchmark"),
        (lambda f: f.pop("machine"), "damaged at machine"),
        (lambda f: f["cells"][3].update(status="wrong"), "damaged at cells.3"),
        (lambda f: f["cells"][2]["measurement"].update(samples=[[0]]), r"cells\.2.*samples"),
        (lambda f: f["cells"][2]["workload"].update(rows=-1), r"cells\.2.*rows"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, edit, message):
    with pytest.raises(InputError, match=message):
        load_benchmark(edited(tmp_path, edit))


def test_a_cut_off_file_is_refused(tmp_path):
    (tmp_path / "r.json").write_bytes(SAVED.read_bytes()[:500])
    with pytest.raises(InputError, match=r"not valid JSON.*line"):
        load_benchmark(tmp_path / "r.json")


def test_markdown_replaces_only_its_own_part_of_a_page(tmp_path):
    page = tmp_path / "README.md"
    page.write_text("Above\n<!-- trigrad bench: start -->\nstale\n<!-- trigrad bench: end -->\nEnd")
    load_benchmark(SAVED).save(page)
    text = page.read_text("utf-8")
    assert text.startswith("Above\n") and text.endswith("-->\nEnd")
    assert "stale" not in text and "Softmax" in text


def test_users_text_stays_text(tmp_path, made_up_cell, made_up_run):
    name = "=1|<b>[red]$\\x$\x1b"
    timed = made_up_cell(f"{name} plain", 1, model=name)
    run = made_up_run(timed, Cell(timed.workload, "jax", "plain", "crashed", name))
    for kind in ("html", "md", "csv"):
        run.save(tmp_path / f"r.{kind}")

    assert "<b>" not in (tmp_path / "r.html").read_text("utf-8")
    assert r"=1\|\<b\>\[red\]" in (tmp_path / "r.md").read_text("utf-8")
    assert (tmp_path / "r.csv").read_text("utf-8").splitlines()[1].startswith("'=1")
    assert "[red]" in str(run) and "\x1b" not in str(run)
