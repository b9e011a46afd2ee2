import re
import subprocess
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.guard_tools import unpacked
from tests.preflight import machines as m


def samples(text):
    done = subprocess.run(
        [unpacked() / "usr/bin/promtool", "check", "metrics"], input=text.encode(), capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def test_each_series_has_its_slowdown_under_its_own_name(cli):
    speeds = {'a ""b"" \\c': (100, 101, 99, 100, 70, 71, 70), "steady": (50, 50.5, 49.5, 50, 50, 50.2, 49.8)}
    rows = (f'2026-07-0{day},"{name}",{value}\n' for name in speeds for day, value in enumerate(speeds[name], 1))
    cli.text("blame", cli.file("runs.csv", "date,model,tok/s\n" + "".join(rows)), "--no-system", "-o", "out.prom")
    found = samples((cli.folder / "out.prom").read_text())
    ratios = {item.labels["series"]: item.value for item in found if item.name == "spark_updates_slowdown_ratio"}
    assert {('a "b" \\c' in name, round(value, 1)) for name, value in ratios.items()} == {(True, 0.3), (False, 0)}
    assert all(item.timestamp is None for item in found)


def test_preflights_decision(cli):
    where = ("--root", m.root(cli, m.PREBUILT), "--format", "prometheus")
    found = samples(cli.text("preflight", cli.file("plan.txt", m.NEW_IMAGE), *where))
    assert [item.labels["decision"] for item in found if "decision" in item.labels and item.value] == ["stop"]
    assert cli.run("timeline", *where).status == 2


def test_the_documented_rule_is_sound(cli):
    rule = re.search(r"```yaml\n(.*?)```", (Path(__file__).parents[2] / "docs/watch.md").read_text(), re.S)[1]
    subprocess.run([unpacked() / "usr/bin/promtool", "check", "rules", cli.file("rules.yml", rule)], check=True)
