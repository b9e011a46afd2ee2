"""How often does `spark-updates blame` name the right cause on simulated machines?

Run it with the Python that has the project installed. `--write SEED/RUNS/INDEX DIR` saves one machine.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from in_process import blame
from simulation import RUN_COUNTS, Machine, World, simulate


@dataclass(frozen=True)
class Answer:
    verdict: str
    likely: bool
    culprit_first: bool


@dataclass(frozen=True)
class Measure:
    name: str
    applies: Callable[[Machine, Answer], bool]
    counts: Callable[[Machine, Answer], bool]
    low: float = 0
    high: float = 100


def _sure_of_update(answer: Answer) -> bool:
    return answer.verdict == "update" and answer.likely


MEASURES = (
    Measure("guilty update ranked first", lambda m, _: m.cause == "update", lambda _, a: a.culprit_first, low=74),
    Measure(
        "... and likely, given 2 slow runs",
        lambda m, _: m.culprit is not None and m.days[-2] > m.culprit.active,
        lambda _, a: a.culprit_first and _sure_of_update(a),
        low=45,
    ),
    Measure("a likely update is guilty", lambda _, a: _sure_of_update(a), lambda _, a: a.culprit_first, low=85),
    Measure(
        "update blamed, nothing dropped", lambda m, _: m.cause == "none", lambda _, a: a.verdict == "update", high=2
    ),
    Measure(
        "update likely, cause elsewhere",
        lambda m, _: m.cause in ("state", "engine", "unexplained"),
        lambda _, a: _sure_of_update(a),
        high=8,
    ),
    Measure("engine change named", lambda m, _: m.cause == "engine", lambda _, a: a.verdict == "engine", low=70),
    Measure("machine state named", lambda m, _: m.cause == "state", lambda _, a: a.verdict == "state", low=70),
)


def ask_product(machine: Machine) -> Answer:
    with tempfile.TemporaryDirectory() as folder:
        report = blame(machine.write(Path(folder)))
    first = False
    if machine.culprit and report["suspects"] and report["verdict"] != "no-drop":
        name, _, version = machine.culprit.packages[0]
        first = any((p["name"], p["new_version"]) == (name, version) for p in report["suspects"][0]["packages"])
    return Answer(report["verdict"], report["confidence"] == "likely", first)


def machines(seed: str, each: int, world: World) -> list[Machine]:
    return [simulate(f"{seed}/{runs}/{index}", runs, world) for runs in RUN_COUNTS for index in range(each)]


def share(measure: Measure, results: Iterable[tuple[Machine, Answer]]) -> float:
    hits = [measure.counts(*result) for result in results if measure.applies(*result)]
    return 100 * sum(hits) / len(hits) if hits else float("nan")


def score(ask: Callable[[Machine], Answer], cases: list[Machine]) -> bool:
    results = [(machine, ask(machine)) for machine in cases]
    print(f"{'% of cases, by number of runs':34}" + "".join(f"{runs:5}" for runs in RUN_COUNTS) + "    all  target")
    totals = [share(measure, results) for measure in MEASURES]
    met = [measure.low <= total <= measure.high for measure, total in zip(MEASURES, totals, strict=True)]
    for measure, total, ok in zip(MEASURES, totals, met, strict=True):
        cells = (share(measure, (r for r in results if len(r[0].days) == runs)) for runs in RUN_COUNTS)
        target = f">= {measure.low}" if measure.low else f"<= {measure.high}"
        print(
            f"{measure.name:34}" + "".join(f"{cell:5.0f}" for cell in cells),
            f"{total:6.1f}  {target}",
            "" if ok else "MISSED",
        )
    print(f"{sum(met)} of {len(met)} targets met:", " / ".join(f"{total:.0f}" for total in totals))
    return all(met)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", default="dev")
    parser.add_argument("--each", type=int, default=200, help="machines per number of runs")
    parser.add_argument("--write", nargs=2, metavar=("SEED/RUNS/INDEX", "DIR"))
    options = parser.parse_args()
    if options.write:
        case, folder = options.write
        machine = simulate(case, int(case.split("/")[1]), World())
        Path(folder).mkdir(parents=True, exist_ok=True)
        print(*machine.write(Path(folder)), f"cause: {machine.cause} {machine.culprit or ''}", sep="\n")
        return
    sys.exit(0 if score(ask_product, machines(options.seed, options.each, World())) else 1)


if __name__ == "__main__":
    main()
