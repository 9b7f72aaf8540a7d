import csv
import json
from dataclasses import replace
from pathlib import Path
from statistics import median

import pytest
from typer.testing import CliRunner

from trigrad import InputError
from trigrad.backends.registry import MODES
from trigrad.bench.results import Cell, load_benchmark
from trigrad.bench.workloads import WORKLOADS
from trigrad.cli.main import app
from trigrad.report.bench.charts import headline
from trigrad.report.bench.code import listings

# Real runs, as format 1 saved them. Every later release must open them: never edit these files.
SAVED = Path(__file__).with_name("fixtures") / "format-1.json"
COMPARED = SAVED.with_name("format-1-compared.json")  # one process, a wrong cell and a baseline


def bench(*arguments):
    return CliRunner().invoke(app, ["bench", *map(str, arguments)], catch_exceptions=False)


def edited(tmp_path, edit):
    fields = json.loads(SAVED.read_text())
    edit(fields)
    (tmp_path / "edited.json").write_text(json.dumps(fields))
    return tmp_path / "edited.json"


def is_within(old, new):
    if isinstance(old, dict):
        return all(is_within(old[key], new[key]) for key in old)
    if isinstance(old, list):
        return all(is_within(*pair) for pair in zip(old, new, strict=True))
    return old == new


@pytest.mark.parametrize("file", [SAVED, COMPARED], ids=lambda file: file.stem)
def test_format_1_becomes_format_2_and_loses_nothing(tmp_path, file):
    load_benchmark(file).save(tmp_path / "new.json")
    old, new = (json.loads(path.read_text()) for path in (file, tmp_path / "new.json"))

    assert (old.pop("format"), new["format"]) == (1, 2)
    assert {cell["operation"] for cell in new["cells"]} == {"step"}
    old.pop("comparison", None)  # this and the intervals are worked out, and not measured
    for before, after in zip(old["cells"], new["cells"], strict=True):
        if before["measurement"]:
            speed = before.pop("steps_per_second")["value"]
            assert after["steps_per_second"]["value"] == pytest.approx(speed)
            del before["noisy"], before["rows_per_second"]
    assert is_within(old, new)
    assert load_benchmark(tmp_path / "new.json").cells == load_benchmark(file).cells


def test_a_report_opens_with_what_to_use_and_shows_the_code(tmp_path):
    files = {kind: tmp_path / f"r.{kind}" for kind in ("csv", "md", "html", "svg")}
    mailed = edited(tmp_path, lambda fields: fields.update(data="/home/someone/sales.csv"))
    result = bench(mailed, *(f"--out={file}" for file in files.values()))

    assert result.exit_code == 0
    texts = [result.stdout, *(files[kind].read_text("utf-8") for kind in ("md", "html"))]
    for text in texts:
        assert text.index("What to use") < text.index("Softmax") < text.index("AMD EPYC")
        assert "Tuned needs trigrad" in text
        assert "sales.csv" in text and "someone" not in text
    for text in texts[1:]:
        assert ".backward()" in text and "jax.jit(step" in text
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


def test_one_process_gives_no_verdict(tmp_path):
    def keep_one(fields):
        for cell in fields["cells"]:
            cell["measurement"]["samples"][1:] = []

    files = [f"--out={tmp_path}/r.{kind}" for kind in ("json", "csv", "png")]
    result = bench(edited(tmp_path, keep_one), "--baseline", SAVED, *files)
    assert result.exit_code == 3
    assert "no verdict from one process" in result.stdout
    assert not any(claim in result.stdout for claim in ("speed of", "lead", "No regression"))


def test_every_listing_finds_its_functions(made_up_cell, made_up_run):
    def listed(subject, operation, model="Linear"):
        labels = [f"{name} {mode}" for name in MODES for mode in MODES[name]]
        cells = [replace(made_up_cell(x, 1, model=model), operation=operation) for x in labels]
        return {x.title: x.code for x in listings(replace(made_up_run(*cells), subject=subject))}

    assert len(steps := listed("tables", "step")) == 6
    assert "fori_loop" in steps["jax compiled"] and "compile(" in steps["torch compiled"]
    assert "torch.func.jacfwd(f)" in listed("function", "jacfwd")["torch"]
    assert "jax.jit" in listed("sides", "gradient")["jax"]
    for name in WORKLOADS:
        assert "def by_hand" in listed("workloads", "gradient", name)[name]


@pytest.mark.parametrize(("status", "code"), [("wrong", 1), ("timed out", 3), ("skipped", 0)])
def test_a_cell_without_a_speed_sets_the_exit_status(tmp_path, status, code):
    failure = {"status": status, "reason": "because", "measurement": None}
    result = bench(edited(tmp_path, lambda fields: fields["cells"][0].update(failure)))
    assert result.exit_code == code
    assert f"numpy plain, {status}. because" in result.stdout


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda f: f.update(format=3), "has format 3.*Upgrade"),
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


@pytest.mark.parametrize("panels", [1, 3, 4])
def test_the_legend_fits_under_the_charts(made_up_cell, made_up_run, panels):
    labels = [f"{name} {mode}" for name in MODES for mode in MODES[name]]
    cells = [made_up_cell(label, 1, 1, model=f"M{i}") for label in labels for i in range(panels)]
    sheet = headline(made_up_run(*cells))
    sheet.draw_without_rendering()
    assert sheet.legends[0].get_window_extent().width <= sheet.bbox.width
