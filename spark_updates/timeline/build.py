"""Evidence to a timeline."""

import polars as pl

from spark_updates.knowledge.package_rules import PackageRules
from spark_updates.model.evidence import Evidence
from spark_updates.model.timeline import Timeline
from spark_updates.timeline.activation import activate
from spark_updates.timeline.apt_events import distinct_runs, events_missing_from
from spark_updates.timeline.boots import merge_boots
from spark_updates.timeline.dpkg_events import dpkg_events
from spark_updates.timeline.firmware import with_firmware
from spark_updates.timeline.updates import group_updates


def build_timeline(evidence: Evidence, rules: PackageRules) -> Timeline:
    apt_runs = distinct_runs(evidence.apt_runs)
    events, warnings = dpkg_events(evidence.dpkg_logs) if evidence.dpkg_logs else (None, [])
    if events is not None:
        # dpkg logs a removal of its own before it purges an installed package.
        events = events.with_columns(config_only=pl.col("kind") == "purge")
    if apt_runs:
        supplied = events_missing_from(events, apt_runs)
        if events is not None:
            supplied = pl.concat([events.select(supplied.columns).cast(supplied.schema), supplied])
        events = supplied
    updates = group_updates(events, apt_runs, rules) if events is not None and events.height else []
    boots = merge_boots(evidence.boots)
    updates = activate(with_firmware(updates, evidence.firmware), boots, evidence.driver_loads)
    return Timeline(tuple(updates), tuple(boots), tuple(warnings))
