"""Gauges for node_exporter's textfile collector."""

from collections import Counter

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from spark_updates.model.errors import UsageError
from spark_updates.report.cleaning import clean
from spark_updates.report.gauges import HELP
from spark_updates.report.style import RenderOptions
from spark_updates.report.view import View


def render(view: View, options: RenderOptions) -> str:
    registry, families, seen = CollectorRegistry(), {}, Counter[tuple[str, ...]]()
    for gauge in view.gauges():
        if gauge.name not in families:
            families[gauge.name] = Gauge(gauge.name, HELP[gauge.name], gauge.labels, "spark_updates", registry=registry)
        labels = [clean(str(text)) for text in gauge.labels.values()]
        # Two series can share a name, and one would replace the other.
        seen[key := (gauge.name, *labels)] += 1
        labels[:1] = [f"{labels[0]} ({seen[key]})"] if seen[key] > 1 else labels[:1]
        (families[gauge.name].labels(*labels) if labels else families[gauge.name]).set(round(gauge.value, 4))
    if not families:
        raise UsageError("--format prometheus is for `blame`, `bench` and `preflight`. Use --format json here.")
    return generate_latest(registry).decode()
