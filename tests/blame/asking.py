from tests.builders import boots, steady

FAST_THEN_SLOW = steady(80, 6) + steady(60, 6)


def booted(kernels_by_day):
    """Boots in the evening, after that day's run and its update."""
    return boots(*((f"2026-07-{day:02} 19:00", release) for day, release in kernels_by_day.items()))


def served(speed, tpot=10):
    rows = f"Successful requests: 10\nOutput token throughput (tok/s): {speed:.2f}\nMedian TPOT (ms): {tpot:.2f}\n"
    return f"==== Serving Benchmark Result ====\n{rows}{'=' * 50}\n"


def drops(report):
    return [(drop["before"], drop["after"]) for drop in report["drops"]]


def categories(changes):
    return [change["category"] for change in changes]


def verdict(report):
    return report["verdict"], report["confidence"], next(iter(categories(report["suspects"])), None)


def asked(report):
    """The next experiment's id, or its suspect's category."""
    name = (report["next_experiment"] or {}).get("id")
    return next((suspect["category"] for suspect in report["suspects"] if suspect["id"] == name), name)


def outcomes(report):
    return [(item["id"].partition("-")[0], item["result"], item["origin"]) for item in report["experiments"]]
