"""GradBench's tool protocol: a line of JSON in, a line of JSON out."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..backends.adapters import adapter
from ..backends.registry import MODES
from ..core.layout import Array, Nest
from ..core.support.errors import InputError, unknown
from ..core.support.nests import map_leaves
from ..core.support.timing import seconds
from .workloads import WORKLOADS, Inputs, StandardWorkload
from .workloads.ba import CAMERA, POINT

Message = dict[str, Any]


class Square(StandardWorkload):
    """The eval `hello`, which only tests the protocol."""

    name, title, sizes = "hello", "x²", ()

    def draw(self, rng: np.random.Generator) -> Inputs:
        return Inputs(rng.random(()))

    def value(self, x: Array, *, xp: Any) -> Array:
        return x * x

    def by_hand(self, x: np.ndarray) -> np.ndarray:
        return 2 * x


class Module(NamedTuple):
    """An eval's names for the value and the derivative, and its formats."""

    value: str
    derivative: str
    read: Callable[[Any], Inputs]
    write: Callable[[Nest], Nest] = lambda answer: answer


def _floats(numbers: Any) -> np.ndarray:
    return np.array(numbers, np.float64)


def _read_gmm(given: Message) -> Inputs:
    params = {name: _floats(given[name]) for name in ("alpha", "mu", "q", "l")}
    return Inputs(params, (_floats(given["x"]), given["m"], given["gamma"]))


def _read_lstm(given: Message) -> Inputs:
    extra = _floats(given["extra_params"])
    bits = extra.shape[1]
    params = {"main": _floats(given["main_params"]).reshape(-1, 2, 4, bits), "extra": extra}
    return Inputs(
        params, (_floats(given["state"]).reshape(-1, 2, bits), _floats(given["sequence"]))
    )


def _write_lstm(answer: Nest) -> Nest:
    is_gradient = isinstance(answer, dict)
    return np.concatenate([answer["main"], answer["extra"]], axis=None) if is_gradient else answer


def _read_ba(given: Message) -> Inputs:
    """The eval sends one observation, to be copied. The workload does not know that."""
    n, m, p = given["n"], given["m"], given["p"]
    params = {
        "cameras": np.tile(_floats(given["cam"]), (n, 1)),
        "points": np.tile(_floats(given["x"]), (m, 1)),
        "weights": np.tile(_floats(given["w"]), p),
    }
    return Inputs(
        params, (np.arange(p) % n, np.arange(p) % m, _floats(given["feat"])[:, None].repeat(p, 1))
    )


def _write_ba(answer: Nest) -> Nest:
    """The eval wants the first observation's share, and a Jacobian's last entries."""
    if "vals" in answer:
        share = 2 * (CAMERA + POINT + 1)
        return {name: np.append(array[:share], array[-1]) for name, array in answer.items()}
    count = len(answer["weight"])
    return {
        "reproj_error": {"elements": answer["reprojection"][0], "repeated": count},
        "w_err": {"element": answer["weight"][0], "repeated": count},
    }


MODULES = {
    "hello": Module("square", "double", lambda x: Inputs(_floats(x))),
    "llsq": Module("primal", "gradient", lambda it: Inputs(_floats(it["x"]), (it["n"],))),
    "lse": Module("primal", "gradient", lambda it: Inputs(_floats(it["x"]))),
    "kmeans": Module(
        "cost", "dir", lambda it: Inputs(_floats(it["centroids"]), (_floats(it["points"]),))
    ),
    "gmm": Module("objective", "jacobian", _read_gmm),
    "ode": Module("primal", "gradient", lambda it: Inputs(_floats(it["x"]), (it["s"],))),
    "lstm": Module("objective", "jacobian", _read_lstm, _write_lstm),
    "ba": Module("objective", "jacobian", _read_ba, _write_ba),
}


def serve(lines: Iterable[str], backend: str) -> Iterator[str]:
    """Answer each message. One that cannot be served gets an error, and the session goes on."""
    if backend not in MODES:
        raise unknown("backend", backend, MODES)
    library = adapter(backend)
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            message = json.loads(line)
            reply, kind = {"id": message["id"]}, message["kind"]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f'Line {number} is not a GradBench message: a JSON object with "id" and "kind".'
            ) from error
        if kind == "start":
            reply["tool"] = f"trigrad-{backend}"
        elif kind in ("define", "evaluate"):
            try:
                if message["module"] not in MODULES:
                    raise unknown("module", message["module"], MODULES)
                with library.settings():
                    reply |= _evaluate(message, backend) if kind == "evaluate" else {}
                reply["success"] = True
            except Exception as error:
                reason = f"The message lacks {error}." if type(error) is KeyError else str(error)
                reply |= {"success": False, "error": reason}
        yield json.dumps(reply)


def _evaluate(message: Message, backend: str) -> Message:
    name, function, given = message["module"], message["function"], message["input"]
    module, workload = MODULES[name], WORKLOADS.get(name, Square())
    operations = {module.value: "value", module.derivative: workload.operation}
    if function not in operations:
        raise unknown("function", function, operations)
    is_compiled = workload.must_compile(backend)
    call = workload.bind(operations[function], backend, is_compiled, module.read(given))

    answer = module.write(map_leaves(adapter(backend).to_numpy, call()))  # this call compiles
    runs = given if isinstance(given, dict) else {}
    times, total = [], 0.0
    while len(times) < runs.get("min_runs", 1) or total < runs.get("min_seconds", 0):
        times.append(seconds(call))
        total += times[-1]
    return {
        "output": map_leaves(lambda leaf: np.asarray(leaf).tolist(), answer),
        "timings": [{"name": "evaluate", "nanoseconds": round(t * 1e9)} for t in times],
    }
