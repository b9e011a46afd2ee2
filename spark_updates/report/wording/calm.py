"""The answer when the runs show no slower machine, or nobody can tell."""

from collections.abc import Iterator
from statistics import median

from spark_updates.model.blame import Calm, Check
from spark_updates.model.drops import Fit, Track
from spark_updates.model.hypothesis import Ceiling
from spark_updates.model.notice import Notice, Topic
from spark_updates.model.wording import counted, figure, percent
from spark_updates.report.run_table import metric_words
from spark_updates.report.wording.telling import Telling, moves_words, series_listed, titled
from spark_updates.series.tracks import speed_ratio

_MOST_CEILINGS = 6
_NOISY = 0.1
_HEADLINES = {
    Calm.COMPARISON: "These runs compare different settings. They show no decline, and no update is to blame.",
    Calm.FEWER_DRAFTS: "{loss} fewer tokens a second, because fewer drafts were accepted. The machine is no slower.",
    Calm.LIGHTER_LOAD: "{loss} less in total, but each token came sooner. The machine is no slower.",
    Calm.AT_CEILING: "This is about as fast as the {gpu}'s memory allows, and no run shows that it was ever faster.",
    Calm.UNLIKE_RUNS: "These runs differ in model, workload or settings, so they cannot show a decline.",
    Calm.ONE_RUN_EACH: "Can't tell yet: each workload was measured only once, so there is nothing to compare.",
    Calm.NO_SPEEDS: "Can't tell yet: there are no speed measurements here.",
}
_STORIES = {
    Calm.FEWER_DRAFTS: "Acceptance depends on the prompts, the sampling settings and the draft model.",
    Calm.LIGHTER_LOAD: "That happens when fewer requests run at once, or the replies are shorter.",
    Calm.AT_CEILING: "Each token reads all of the active weights once.",
}


def calm_headline(telling: Telling) -> str:
    check, gpu = telling.blame.check, telling.question.gpu
    assert check is not None
    fit, spot = check.fit, check.blind_spot
    if check.found is Calm.STEADY and fit:
        return _steady(telling, fit, spot)
    if (track := check.remembered) and (was := telling.question.was):
        now, then = figure(track.levels[-1]), figure(was.in_unit_of(track.metric) or was.value)
        return (
            f"At {now} {track.metric.unit} it is no slower than the {then} that you remember, if that is the same work."
        )
    if check.found is Calm.RENAMED_FIGURE and spot:
        old, new = map(metric_words, spot.names)
        lower = f", which is {percent(spot.amount)} slower" if spot.amount > _NOISY / 2 else ""
        return f'Can\'t tell yet: the older runs give "{old}" and the newer ones "{new}"{lower}.'
    if check.found is Calm.UNKNOWN_ORDER and fit:
        runs = fit.track.series.runs
        return f"Can't tell yet: {runs[0].source} is slower than {runs[-1].source}, but no run has a date."
    if check.found is Calm.NO_SPEEDS and telling.evidence.unread:
        return "Can't tell yet: speeds are mentioned, but among other words, where they could mean anything."
    return _HEADLINES[check.found].format(loss=percent(check.loss), gpu=gpu and gpu.name)


def calm_story(check: Check) -> Iterator[str]:
    if check.found in _STORIES:
        yield _STORIES[check.found]
    yield from map(arithmetic, check.ceilings[:_MOST_CEILINGS])
    if check.fit and check.settings:
        track = check.fit.track
        best, *_, worst = sorted(track.values, reverse=track.metric.higher_is_better)
        spread = f"{figure(best)} to {figure(worst)} {track.metric.unit}"
        yield f"From the fastest to the slowest ({spread}): {moves_words(check.settings)}."
    if check.fit and check.found is Calm.STEADY:
        yield from _steadiness(check.fit)
    if check.unlike:
        parts = (f"{_speed(one, median(one.values))} for {one.series.label or 'the rest'}" for one in check.unlike)
        yield f"Not comparable with each other: {series_listed(parts, 3)}."


def arithmetic(ceiling: Ceiling) -> str:
    model = ceiling.series.runs[-1].model or ceiling.series.name
    return (
        f"{model}: {ceiling.gb_per_second:,g} GB/s / {ceiling.gb_per_token:.3g} GB a token = {ceiling.limit:.1f} tok/s "
        f"at most; you get {ceiling.measured:.1f} ({ceiling.share:.0%})"
    )


def _speed(track: Track, value: float) -> str:
    return f"{figure(value)} {track.metric.unit}".rstrip()


def _steady(telling: Telling, fit: Fit, spot: Notice | None) -> str:
    runs = fit.track.series.runs
    span = f" {telling.between(runs[0].time, runs[-1].time)}" if runs[0].time and runs[-1].time else ""
    among = f"in {counted(len(runs), 'run')}{span}"
    if spot is None:
        among += ", and you found it fast since" if any(item.fast for item in telling.blame.experiments) else ""
        return f"No drop beyond noise {among}. Don't roll anything back."
    change = titled(spot.changes[0]) if spot.changes else ""
    but = {
        Topic.MAYBE_REVERSED: f"they have no dates, and the last are {percent(spot.amount)} faster than the first",
        Topic.NEWER_WORK_IS_SLOWER: f"newer runs are {percent(spot.amount)} slower, of another model or workload",
        Topic.NOTHING_MEASURED_SINCE: f"nothing was measured since {change}",
        Topic.NOTHING_MEASURED_BEFORE: f"all of them follow {change}, so they cannot show what it cost",
        Topic.NOT_IN_USE_YET: f"{change} is not in use yet",
        Topic.ONE_SIDED_SERIES: f"{spot.subject or 'other work'} was not measured on both sides of {change}",
        Topic.NO_UPDATE_SPANNED: "they span no known update, and cannot show whether it was faster before",
    }[spot.topic]
    has_risen = speed_ratio(fit.track, fit.track.levels[0], fit.track.levels[-1]) > 1 + _NOISY
    return f"{'It got faster' if has_risen and fit.track.series.dated else 'Steady'} {among}, but {but}."


def _steadiness(fit: Fit) -> Iterator[str]:
    track = fit.track
    yield f"{track.series.label or 'It'} was last at {_speed(track, track.levels[-1])}."
    if list(fit.outliers) == [0]:
        yield "The first run was slow, as a cold one often is."
    elif fit.outliers:
        yield f"{counted(len(fit.outliers), 'lone slow run')} did not last."
    if 3 * fit.noise > _NOISY:
        yield f"The runs are noisy, so a drop under about {percent(3 * fit.noise)} could be hidden."
