"""Verdicts for when the machine did not get slower, or nobody can tell."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import median

from spark_updates.blame import priors, steps
from spark_updates.blame.bandwidth import check_bandwidth
from spark_updates.blame.blind_spots import find_blind_spot, undated_gain
from spark_updates.blame.drops import Fit
from spark_updates.blame.inquiry import Inquiry
from spark_updates.blame.phases import change_across
from spark_updates.blame.running import settings_difference
from spark_updates.blame.tracks import judged_tracks, loss_at, token_speed_track, track_of
from spark_updates.model.blame import Blame, Confidence, Step, Track, Verdict
from spark_updates.model.runs import Phase, Series
from spark_updates.model.wording import counted, figure, listed, percent

_NOTICEABLE = 0.05
_ENOUGH_RUNS = 4
_MOST_SHOWN = 6
_MEASURE_WHAT_IS_SLOW = Step("If it still feels slow, measure the work that feels slow, with its real prompt length.")
_LIKE_WITH_LIKE = Step("To tell whether the machine changed, repeat one of them exactly, on a later day.")


def lower_acceptance(inquiry: Inquiry) -> Blame | None:
    """Tokens per second fell because fewer drafts were accepted."""
    weighing = inquiry.weighing
    slowed = weighing.finding.drop if weighing and weighing.probability >= priors.WORTH_MENTIONING else None
    if slowed and slowed.track.metric.phase not in (Phase.OVERALL, Phase.DECODE):
        return None
    for series in [slowed.track.series] if slowed else inquiry.series:
        speed, accepted = token_speed_track(series), track_of(series, Phase.ACCEPTANCE)
        if speed is None or accepted is None or len(accepted.values) < 2 or len(accepted.values) != len(speed.values):
            continue
        split = (
            slowed.first_bad_run
            if slowed
            else max(range(1, len(speed.values)), key=lambda run: _step_down(accepted, run))
        )
        lost, fewer = loss_at(speed, split), loss_at(accepted, split)
        if lost > 2 * _NOTICEABLE and fewer > 0.7 * lost:
            return Blame(
                Verdict.SETTINGS,
                Confidence.POSSIBLE if slowed else Confidence.LIKELY,
                f"{percent(lost)} fewer tokens a second, because fewer drafts were accepted. The machine is no slower.",
                ("Acceptance depends on the prompts, the sampling settings and the draft model.",),
                (Step("Repeat the faster run with the same prompts, seed and temperature. Don't roll anything back."),),
            )
    return None


def lighter_load(inquiry: Inquiry) -> Blame | None:
    """The total fell while each token came sooner, as it does when fewer requests run together."""
    drop = inquiry.weighing.finding.drop if inquiry.weighing else None
    if drop is None or drop.recovered or drop.track.metric.phase is not Phase.OVERALL:
        return None
    decode = track_of(drop.track.series, Phase.DECODE)
    if decode is None or decode.metric.higher_is_better or (change_across(decode, drop) or 0) < priors.PLAIN_TO_SEE:
        return None
    summary = f"{percent(drop.slowdown)} less in total, but each token came sooner. The machine is no slower."
    story = "That happens when fewer requests run at once, or the replies are shorter."
    return Blame(Verdict.SETTINGS, Confidence.POSSIBLE, summary, (story,), (_LIKE_WITH_LIKE,))


def _step_down(track: Track, split: int) -> float:
    return track.values[split - 1] - track.values[split] + (track.values[0] - track.values[-1])


def side_by_side(inquiry: Inquiry) -> Blame | None:
    """Undated runs that each have their own settings are a comparison, in whatever order they stand."""
    if not inquiry.fits or not all(_is_comparison(fit.track.series) for fit in inquiry.fits):
        return None
    track = inquiry.fits[0].track
    best, worst = (choose(range(len(track.values)), key=track.values.__getitem__) for choose in (max, min))
    if not track.metric.higher_is_better:
        best, worst = worst, best
    difference = settings_difference(track.series.runs[best], track.series.runs[worst])
    spread = f"{figure(track.values[best])} to {figure(track.values[worst])} {track.metric.unit}"
    story = (f"From the fastest to the slowest ({spread}): {difference}.",) if difference else ()
    summary = "These runs compare different settings. They show no decline, and no update is to blame."
    return Blame(
        Verdict.SETTINGS, Confidence.LIKELY, summary, story, (Step("Use the fastest settings that suit you."),)
    )


def _is_comparison(series: Series) -> bool:
    runs = series.runs
    one_sitting = not series.dated or runs[0].time == runs[-1].time
    return one_sitting and all(map(settings_difference, runs, runs[1:]))


def steady_and_dated(inquiry: Inquiry) -> Blame | None:
    return _steady(inquiry, [fit for fit in inquiry.fits if fit.track.series.dated])


def unknown_order(inquiry: Inquiry) -> Blame | None:
    """Between undated files, a gain is a drop that was read backwards as often as not."""
    for fit in () if inquiry.weighing else inquiry.fits:
        first, last = fit.track.series.runs[0], fit.track.series.runs[-1]
        if first.source != last.source and undated_gain(fit.track):
            summary = f"Can't tell yet: {first.source} is slower than {last.source}, but no run has a date."
            dating = Step("If the slower one is the later, date each file with `--at FILE=WHEN`, or use `--mtime`.")
            return Blame(Verdict.INCONCLUSIVE, Confidence.POSSIBLE, summary, next_steps=(dating,))
    return None


def steady(inquiry: Inquiry) -> Blame | None:
    return _steady(inquiry, list(inquiry.fits))


def _steady(inquiry: Inquiry, fits: list[Fit]) -> Blame | None:
    if not fits:
        return None
    fit = max(fits, key=lambda fit: len(fit.track.values))
    track, runs = fit.track, fit.track.series.runs
    span = f" {inquiry.question.between(runs[0].time, runs[-1].time)}" if runs[0].time and runs[-1].time else ""
    story = [f"{track.series.name} is at {figure(track.levels[-1])} {track.metric.unit}."]
    if fit.outliers:
        which = "The first run was slow, as a cold one often is." if fit.outliers == [0] else ""
        story.append(which or f"{counted(len(fit.outliers), 'lone slow run')} did not last.")
    if 3 * fit.noise > 2 * _NOTICEABLE:
        story.append(f"The runs are noisy, so a drop under about {percent(3 * fit.noise)} could be hidden.")
    story += _differences(inquiry)
    blind_spot = find_blind_spot(inquiry, fit)
    ending, step = blind_spot or ("Don't roll anything back.", _MEASURE_WHAT_IS_SLOW)
    return Blame(
        Verdict.NO_DROP,
        Confidence.LIKELY if len(runs) >= _ENOUGH_RUNS and not blind_spot else Confidence.POSSIBLE,
        f"No drop beyond noise in {counted(len(runs), 'run')}{span}. {ending}",
        tuple(story),
        (step,),
    )


def hardware_limit(inquiry: Inquiry) -> Blame | None:
    gpu = inquiry.question.gpu
    ceilings = check_bandwidth(inquiry.series, gpu) if gpu else []
    if gpu is None or not ceilings or 2 * sum(ceiling.reached for ceiling in ceilings) <= len(ceilings):
        return None
    return Blame(
        Verdict.HARDWARE_LIMIT,
        Confidence.LIKELY if all(ceiling.reached for ceiling in ceilings) else Confidence.POSSIBLE,
        f"This is about as fast as the {gpu.name}'s memory allows, and no run shows that it was ever faster.",
        (
            "Each token reads all of the active weights once.",
            *(ceiling.arithmetic for ceiling in ceilings[:_MOST_SHOWN]),
        ),
        (Step("For more speed, use a smaller quantisation, a mixture-of-experts model or speculative decoding."),),
    )


def different_workloads(inquiry: Inquiry) -> Blame | None:
    if inquiry.fits or not (story := list(_differences(inquiry))):
        return None
    summary = "These runs differ in model, workload or settings, so they cannot show a decline."
    return Blame(Verdict.SETTINGS, Confidence.POSSIBLE, summary, tuple(story), (_LIKE_WITH_LIKE,))


def _differences(inquiry: Inquiry) -> Iterator[str]:
    """Series that measure the same thing and disagree."""
    alike: dict[tuple[str, Phase | None], list[Track]] = defaultdict(list)
    for series in inquiry.series[: 20 * _MOST_SHOWN] if len(inquiry.series) > 1 else ():
        for track in [speed] if (speed := token_speed_track(series)) else judged_tracks(series)[:1]:
            alike[track.metric.unit, track.metric.phase].append(track)
    for (unit, _), tracks in alike.items():
        speeds = [median(track.values) for track in tracks]
        if min(speeds) < (1 - _NOTICEABLE) * max(speeds):
            parts = (
                f"{figure(speed)} {unit} for {track.series.name}" for speed, track in zip(speeds, tracks, strict=True)
            )
            yield f"Not comparable with each other: {listed(parts, most=3)}."
            return


def nothing_to_compare(inquiry: Inquiry) -> Blame:
    asks = [] if inquiry.timeline.updates else [steps.ADD_PACKAGE_LOG]
    if inquiry.timeline.updates:
        asks.append(steps.ADD_DATES)
    if not inquiry.series and (mentions := inquiry.evidence.speeds_mentioned):
        summary = "Can't tell yet: speeds are mentioned, but among other words, where they could mean anything."
        retype = Step(f"Retype your own, one to a line: `before: 107 tok/s`. The first is in {mentions[0]}.")
        return Blame(Verdict.INCONCLUSIVE, Confidence.POSSIBLE, summary, (), (retype, steps.measuring(inquiry), *asks))
    if not inquiry.series:
        summary = "Can't tell yet: there are no speed measurements here."
        return Blame(Verdict.INCONCLUSIVE, Confidence.POSSIBLE, summary, (), (steps.measuring(inquiry), *asks))
    gpu = inquiry.question.gpu
    story = [ceiling.arithmetic for ceiling in check_bandwidth(inquiry.series, gpu)[:_MOST_SHOWN]] if gpu else []
    earlier = Step("Add a result or a server log from when it was fast, with the same model and settings.")
    clock = [steps.SAMPLE_THE_CLOCK] if inquiry.may_be_spark else []
    summary = "Can't tell yet: each workload was measured only once, so there is nothing to compare."
    return Blame(Verdict.INCONCLUSIVE, Confidence.POSSIBLE, summary, tuple(story), (earlier, *clock, *asks))
