import json
import subprocess
import sys
from math import exp, log, pi

import pytest
from numpy.testing import assert_allclose

from trigrad import InputError
from trigrad.bench.gradbench import serve

RUNS = {"min_runs": 1, "min_seconds": 0}


def ask(module, function, given, backend="numpy"):
    message = {"id": 7, "kind": "evaluate", "module": module, "function": function, "input": given}
    return json.loads(next(serve([json.dumps(message)], backend)))


def test_a_session_on_standard_input_and_output():
    messages = [
        {"kind": "start", "eval": "hello"},
        {"kind": "define", "module": "saddle"},
        {"kind": "define", "module": "hello"},
        {"kind": "evaluate", "module": "hello", "function": "square", "input": 3},
        {"kind": "analysis", "of": 3, "valid": True},
    ]
    text = "".join(json.dumps({"id": i} | message) + "\r\n" for i, message in enumerate(messages))
    command = [sys.executable, "-m", "trigrad", "gradbench"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
    start, unknown, known, square, analysis = map(json.loads, done.stdout.splitlines())
    assert start == {"id": 0, "tool": "trigrad-numpy"}
    assert not unknown["success"] and "saddle" in unknown["error"]
    assert known == {"id": 2, "success": True}
    assert (square["id"], square["output"], square["timings"][0]["name"]) == (3, 9, "evaluate")
    assert analysis == {"id": 4}


@pytest.mark.parametrize("backend", ["numpy", "torch", "jax"])
def test_hello(backend):
    assert ask("hello", "double", 0.1, backend)["output"] == 0.2


ONE_POINT = {"alpha": [0], "mu": [[0]], "q": [[0]], "l": [[]], "x": [[1]], "m": 0, "gamma": 1}
CLUSTERS = {"points": [[0], [2], [9]], "centroids": [[0], [8]]}
SILENT = {"main_params": [[0] * 4] * 2, "extra_params": [[0]] * 3, "state": [[0]] * 2}
WORKED_BY_HAND = [
    ("llsq", "primal", {"x": [1, 2], "n": 3}, 2.5),
    ("llsq", "gradient", {"x": [1, 2], "n": 3}, [3, 2]),
    ("lse", "primal", {"x": [0, 1]}, log(1 + exp(1))),
    ("lse", "gradient", {"x": [0, log(3)]}, [0.25, 0.75]),
    ("kmeans", "cost", CLUSTERS, 5),
    ("kmeans", "dir", CLUSTERS, [[-1], [-1]]),
    ("gmm", "objective", ONE_POINT, -1 - log(2 * pi) / 2 - log(2)),
    ("ode", "primal", {"x": [3, 5], "s": 2}, [6, 30]),
    ("ode", "gradient", {"x": [3, 5], "s": 2}, [10, 6]),
    ("lstm", "objective", SILENT | {"sequence": [[0], [1]]}, log(3)),
    ("lstm", "jacobian", SILENT | {"sequence": [[0], [1]]}, [0] * 10 + [-2 / 3]),
]


@pytest.mark.parametrize(("module", "function", "given", "expected"), WORKED_BY_HAND)
def test_each_evals_formats(module, function, given, expected):
    assert_allclose(ask(module, function, given | RUNS)["output"], expected, atol=1e-14)


def test_ba_sends_the_first_observation_and_the_last_entry():
    camera = [0, 0, 0, 0, 0, 0, 10, 0, 0, 0, 0]
    given = {"n": 2, "m": 3, "p": 5, "cam": camera, "x": [1, 2, 4], "w": 3, "feat": [0, 1]} | RUNS
    assert ask("ba", "objective", given)["output"] == {
        "reproj_error": {"elements": [7.5, 12], "repeated": 5},
        "w_err": {"element": -8, "repeated": 5},
    }
    jacobian = ask("ba", "jacobian", given)["output"]
    assert jacobian["cols"] == [*range(11), 22, 23, 24, 31] * 2 + [35]
    assert jacobian["rows"][:3] + jacobian["rows"][-1:] == [0, 15, 30, 155]
    assert jacobian["vals"][11:15] + jacobian["vals"][-1:] == [7.5, 0, -1.875, 2.5, -6]


def test_it_runs_as_often_and_as_long_as_asked():
    assert len(ask("lse", "primal", {"x": [1], "min_runs": 5, "min_seconds": 0})["timings"]) == 5
    timings = ask("lse", "primal", {"x": [1], "min_runs": 1, "min_seconds": 0.01})["timings"]
    assert sum(timing["nanoseconds"] for timing in timings) >= 0.0099e9


@pytest.mark.parametrize(
    ("function", "given", "words"),
    [("hessian", {"x": [1]}, "hessian"), ("primal", {}, "lacks 'x'")],
)
def test_a_bad_request_gets_an_error_in_its_reply(function, given, words):
    reply = ask("lse", function, given)
    assert not reply["success"] and words in reply["error"]


@pytest.mark.parametrize("line", ["hello", "[1]", '{"id": 1}'])
def test_a_line_that_is_no_message_is_refused(line):
    with pytest.raises(InputError, match="Line 2"):
        list(serve(["", line], "numpy"))
