"""What the evidence says of the machine as a whole."""

from spark_updates.model.component import Category
from spark_updates.model.evidence import Evidence
from spark_updates.model.machine import Fact
from spark_updates.model.timeline import Machine, Timeline


def describe_machine(evidence: Evidence, timeline: Timeline, gpu_name: str | None) -> Machine:
    contained = {setup.in_container for setup in evidence.setups} - {None}
    return Machine(
        name=evidence.facts.get(Fact.HOST_NAME),
        timeline=timeline,
        is_up_to_date=evidence.machine is not None,
        may_be_spark=gpu_name == "GB10" if gpu_name else _may_be_spark(evidence, timeline),
        in_container=contained.pop() if len(contained) == 1 else None,
        engine_is_seen=any(change.category is Category.ENGINE for change in timeline.changes),
    )


def _may_be_spark(evidence: Evidence, timeline: Timeline) -> bool:
    """Not with another GPU, nor on an x86 processor."""
    risky = (change for change in timeline.changes if change.category is not Category.ROUTINE)
    architectures = {evidence.facts.get(Fact.ARCHITECTURE), *(c.packages[0].arch for c in risky if c.packages)}
    return "GB10" in evidence.facts.get(Fact.GPU, "GB10") and "amd64" not in architectures
