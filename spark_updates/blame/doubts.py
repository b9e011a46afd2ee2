"""What a reader should know about the evidence, whatever the verdict."""

from collections.abc import Iterator
from datetime import timedelta

from spark_updates.blame.inquiry import Inquiry
from spark_updates.model.blame import Blame, Verdict
from spark_updates.model.component import Category
from spark_updates.model.runs import Phase, Series
from spark_updates.model.timeline import Activation
from spark_updates.model.wording import counted, listed

_FURTHEST_USUAL_ZONE = timedelta(hours=9)


def remarks(inquiry: Inquiry, answer: Blame) -> Iterator[str]:
    """Readings that frighten people and mean nothing, and evidence that would sharpen the answer."""
    evidence, gpu = inquiry.evidence, inquiry.question.gpu
    narrow = evidence.mentions_narrow_pcie_link or any(reading.narrow_pcie_link for reading in evidence.gpu_readings)
    if narrow and gpu and gpu.name == "GB10":
        yield "A PCIe link at Gen1 x1 is normal on a GB10: the GPU is attached by NVLink-C2C, not by PCIe."
    if answer.verdict not in (Verdict.UPDATE, Verdict.INCONCLUSIVE) or inquiry.causes is None:
        return
    unbooted = any(
        suspect.change.activation is Activation.UNKNOWN and suspect.change.installed_at
        for suspect in answer.suspects[:3]
    )
    if unbooted and not any(item.cause.observed for item in inquiry.ranked[:1]):
        lack = "The boot records do not reach back that far" if inquiry.timeline.boots else "Boot times are missing"
        yield f"{lack}, so changes are dated by installation. Add the output of `last -Fw reboot`."
    drop = answer.drops[0] if answer.drops else None
    since = drop.last_good if drop else None
    xids = {
        error.xid for error in evidence.kernel_errors if error.xid and not (since and error.time and error.time < since)
    }
    if xids:
        yield f"The kernel log shows GPU errors: Xid {listed(map(str, sorted(xids)), most=5)}."


def warnings(inquiry: Inquiry, answer: Blame) -> Iterator[str]:
    question = inquiry.question
    if (question.good or question.bad) and inquiry.remembered is None:
        yield "--good and --bad were not used: the runs themselves show when it slowed."
    for series in inquiry.series:
        if names := _rival_names(series):
            yield f"{series.name}: {listed(names)} were not compared. If they are one figure, give them one name."
    if not answer.drops:
        return
    drop = answer.drops[0]
    slow = drop.track.series.runs[drop.first_bad_run : drop.recovered_run]
    if failing := sum(run.failed_requests > 0 for run in slow):
        yield f"{counted(failing, 'slow run')} had failed requests, which distort the figures."
    if _zone_could_matter(inquiry, answer):
        yield (
            f"The runs' times carry no zone and were read as {question.zone}. An update is within hours of the drop, "
            "so another zone could change the answer. vLLM in Docker writes UTC; name the zone with --runs-tz."
        )


def _rival_names(series: Series) -> list[str]:
    """Files may call a phase's figure different things, and a mean is not a median."""
    one_of_each = {run.source: run for run in series.runs}.values()
    for phase in Phase:
        names = {metric.name for run in one_of_each if (metric := run.metric(phase))}
        each_has = ({metric.name for metric in run.metrics} for run in one_of_each if run.metric(phase))
        if names and not names.intersection(*each_has):
            return sorted(names)
    return []


def _zone_could_matter(inquiry: Inquiry, answer: Blame) -> bool:
    drop = answer.drops[0]
    moments = [
        moment
        for change in inquiry.timeline.changes
        if change.category is not Category.ROUTINE and (moment := change.active_at or change.installed_at)
    ]
    for run in () if inquiry.question.runs_zone_given else drop.track.series.runs[drop.first_bad_run - 1 :][:2]:
        if not (run.time and run.zone_assumed) or run.date_only:
            continue
        # If the stamp was really UTC, the run happened this much later.
        shift = run.time.astimezone(inquiry.question.zone).utcoffset() or timedelta()
        earliest, latest = sorted((run.time, run.time + shift))
        if not shift and inquiry.evidence.machine is None and run.tool.lower().startswith("vllm"):
            earliest, latest = run.time - _FURTHEST_USUAL_ZONE, run.time + _FURTHEST_USUAL_ZONE
        if any(earliest < moment < latest for moment in moments):
            return True
    return False
