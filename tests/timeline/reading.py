from hypothesis import strategies as st

from spark_updates.knowledge.package_rules import load_package_rules
from spark_updates.model.evidence import Evidence
from spark_updates.timeline.build import build_timeline
from tests.builders import read

versions = st.from_regex(r"([1-9]:)?[0-9][a-z0-9.+~]{0,6}[0-9](-[0-9a-z]{1,4})?", fullmatch=True)


def timeline_of(*texts, **options):
    evidence = Evidence()
    for number, text in enumerate(texts):
        evidence.absorb(read(text, f"log{number}", **options))
    return build_timeline(evidence, load_package_rules())


def events(*texts, **options):
    return [event for change in timeline_of(*texts, **options).changes for event in change.packages]
