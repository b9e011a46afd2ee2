"""Evidence and a timeline in, one answer out."""

from dataclasses import replace

from spark_updates.blame import (
    calm_verdicts,
    doubts,
    drop_verdicts,
    failure_verdicts,
    gpu_verdicts,
    priors,
    recovery_verdicts,
)
from spark_updates.blame.inquiry import Inquiry, inquire
from spark_updates.blame.phases import compare_phases, phase_tracks, slowed_phases
from spark_updates.blame.question import Question
from spark_updates.blame.suspects import list_suspects
from spark_updates.model.blame import Blame, Drop, Verdict
from spark_updates.model.evidence import Evidence
from spark_updates.model.timeline import Timeline

# The first that has an answer gives the verdict.
_JUDGES = (
    gpu_verdicts.broken_gpu,
    gpu_verdicts.held_back_gpu,
    calm_verdicts.side_by_side,
    calm_verdicts.lower_acceptance,
    calm_verdicts.lighter_load,
    recovery_verdicts.recovered,
    drop_verdicts.remembered,
    drop_verdicts.lasting,
    failure_verdicts.stopped_working,
    calm_verdicts.steady_and_dated,
    calm_verdicts.hardware_limit,
    calm_verdicts.different_workloads,
    calm_verdicts.unknown_order,
    calm_verdicts.steady,
)
_SAY_NOTHING_DROPPED = (
    calm_verdicts.side_by_side,
    calm_verdicts.steady_and_dated,
    calm_verdicts.hardware_limit,
    calm_verdicts.steady,
)


def analyse(evidence: Evidence, timeline: Timeline, question: Question) -> Blame:
    inquiry = inquire(evidence, timeline, question)
    judge, answer = next(
        ((judge, answer) for judge in _JUDGES if (answer := judge(inquiry))),
        (None, calm_verdicts.nothing_to_compare(inquiry)),
    )
    if judge not in _SAY_NOTHING_DROPPED:
        answer = _with_drops(answer, inquiry)
    answer = _with_tracks(answer, inquiry)
    return replace(
        answer,
        explanation=(*answer.explanation, *doubts.remarks(inquiry, answer)),
        warnings=tuple(doubts.warnings(inquiry, answer)),
    )


def _with_drops(answer: Blame, inquiry: Inquiry) -> Blame:
    first, others = inquiry.findings[:1], inquiry.findings[1:]
    drops = [
        finding.drop for finding in (*first, *(item for item in others if item.drop.probability >= priors.DROP_IS_REAL))
    ]
    if answer.suspects:
        return replace(answer, drops=tuple(drops))
    suspects, cleared = list_suspects(inquiry)
    if answer.verdict is Verdict.STATE:
        # A reading or a recovery outweighs the timing that the scores come from.
        suspects = [replace(suspect, score=suspect.score * min(1, 0.2 / suspects[0].score)) for suspect in suspects]
    return replace(answer, drops=tuple(drops), suspects=tuple(suspects), cleared=tuple(cleared))


def _with_tracks(answer: Blame, inquiry: Inquiry) -> Blame:
    drop: Drop | None = answer.drops[0] if answer.drops else None
    dropped = {drop.track: place for place, drop in reversed(list(enumerate(answer.drops)))}
    tracks = sorted(
        (fit.track for fit in inquiry.fits),
        key=lambda track: (dropped.get(track, len(answer.drops)), -len(track.values)),
    )
    if not tracks:
        return answer
    series = next(series for series in inquiry.series if series.name == tracks[0].series.name)
    others = [track for track in tracks if track.series.name != series.name]
    own = phase_tracks(series)
    phases = slowed_phases(own, drop, others) if drop else None
    return replace(
        answer,
        explanation=(phases, *answer.explanation) if phases else answer.explanation,
        comparison=compare_phases(series, own, drop, inquiry.question),
        tracks=tuple(tracks),
    )
