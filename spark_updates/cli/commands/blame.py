from typing import TYPE_CHECKING, Annotated

from typer import Option

from spark_updates.cli.inputs import MachineOptions, Paths, RunOptions, open_case
from spark_updates.cli.output import OutputOptions, show
from spark_updates.cli.terminal import progress_line
from spark_updates.cli.when import parse_when
from spark_updates.model.errors import UsageError

if TYPE_CHECKING:
    from spark_updates.collect.case import Case
    from spark_updates.report.views.blame import BlameView


def command(
    where: MachineOptions,
    reading: RunOptions,
    output: OutputOptions,
    paths: Paths = None,
    good: Annotated[str | None, Option(metavar="WHEN", help="When you remember it last being fast.")] = None,
    bad: Annotated[str | None, Option(metavar="WHEN", help="When you first noticed it being slow.")] = None,
    gpu: Annotated[str | None, Option(metavar="NAME", help="The GPU, or its memory bandwidth: 273GB/s.")] = None,
    everything: Annotated[bool, Option("--all", help="Show every suspect, and routine packages.")] = False,
    online: Annotated[bool, Option("--online", help="Fetch missing changelogs through apt.")] = False,
) -> None:
    """Say why it is slower, and what to try next.

    \b
    Examples:
      spark-updates blame results.csv
      spark-updates blame ~/results/ -o report.html
      xclip -o | spark-updates blame - --no-system
      spark-updates blame --good "last tuesday" --bad yesterday
    """
    with open_case(paths, where, reading) as case:
        with progress_line("Weighing the suspects"):
            view = blame_view(case, good, bad, gpu, bool(reading.runs_tz), everything, online)
        show(view, output)


def blame_view(
    case: "Case",
    good: str | None = None,
    bad: str | None = None,
    gpu: str | None = None,
    runs_zone_given: bool = False,
    everything: bool = False,
    online: bool = False,
) -> "BlameView":
    from spark_updates.blame.analyse import analyse
    from spark_updates.blame.bandwidth import identify_gpu
    from spark_updates.blame.question import Question
    from spark_updates.knowledge.gpus import load_gpus
    from spark_updates.report.views.blame import BlameView

    last_good = parse_when("--good", good, case.zone, case.now).start if good else None
    first_bad = parse_when("--bad", bad, case.zone, case.now).end if bad else None
    if last_good and last_good >= (first_bad or case.now):
        raise UsageError(f"--good ({good}) must come before --bad ({bad or 'now'}).")
    question = Question(
        case.zone,
        case.now,
        last_good,
        first_bad,
        identify_gpu(case.evidence, load_gpus(), gpu),
        runs_zone_given,
    )
    return BlameView(case, analyse(case.evidence, case.timeline, question), everything)
