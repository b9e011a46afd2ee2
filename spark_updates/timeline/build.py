"""Evidence to a timeline."""

from spark_updates.knowledge.package_rules import PackageRules
from spark_updates.model.evidence import Evidence
from spark_updates.model.timeline import Timeline


def build_timeline(evidence: Evidence, rules: PackageRules) -> Timeline:
    return Timeline()
