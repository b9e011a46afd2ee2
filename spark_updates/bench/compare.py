"""A new run beside the earlier ones of its series."""

import re

from spark_updates.blame.analyse import analyse
from spark_updates.blame.priors import DROP_IS_REAL
from spark_updates.blame.question import Question
from spark_updates.collect.case import Case
from spark_updates.knowledge.gpu_choice import identify_gpu
from spark_updates.knowledge.gpus import load_gpus
from spark_updates.model.blame import Blame, Verdict
from spark_updates.model.drops import Drop
from spark_updates.model.evidence import Evidence
from spark_updates.model.record import Struct, replace
from spark_updates.model.runs import Phase, Run, Series
from spark_updates.model.timeline import Machine
from spark_updates.series.grouping import group_series
from spark_updates.timeline.machines import describe_machine

_NOTABLE_LOSS = 0.1
_SLOW = re.compile(r"(?<!not )(?<!no longer )\b(?:slow|sluggish|degraded|regress)", re.IGNORECASE)


class Comparison(Struct, frozen=True):
    run: Run
    series: Series
    blame: Blame
    case: Case  # only what bears on this series
    machine: Machine
    question: Question

    @property
    def earlier(self) -> list[Run]:
        return [run for run in self.series.runs if run is not self.run]

    @property
    def in_a_drop(self) -> bool:
        return bool(self.lasting_drops)

    @property
    def lasting_drops(self) -> list[Drop]:
        return [drop for drop in self.blame.drops if not drop.recovered and drop.probability >= DROP_IS_REAL]

    @property
    def slowed_phases(self) -> set[Phase | None]:
        """Blame follows one phase, and measures the others across its drop."""
        fell = {phase for phase, gain in self.blame.phase_gains.items() if gain < -_NOTABLE_LOSS}
        return {drop.track.metric.phase for drop in self.lasting_drops} | fell

    @property
    def called_slow(self) -> bool:
        """In this run's note or, before the first run, by the last experiment reported."""
        told = [] if self.earlier else self.case.evidence.experiments
        return bool(_SLOW.search(self.run.note or "")) or (bool(told) and not told[-1].fast)

    @property
    def needs_a_look(self) -> bool:
        """Also for a doubtful drop, and for what needs none, such as a stuck GPU or fewer drafts accepted."""
        if self.blame.drops:
            return not all(drop.recovered for drop in self.blame.drops)
        return self.blame.verdict in (Verdict.UPDATE, Verdict.STATE, Verdict.SETTINGS)


def compare(run: Run, case: Case, local: bool) -> Comparison:
    """`case` was read before the run was saved. Its updates count only for a server on this machine."""
    own = [saved for saved in case.evidence.runs if saved.tool == run.tool]
    series = next(series for series in group_series([*own, run]) if run in series.runs)
    evidence = case.evidence if local else Evidence(warnings=case.evidence.warnings)
    evidence = replace(evidence, runs=list(series.runs), missing=[])  # listing the gaps is left to `blame`
    case = replace(case, evidence=evidence)
    question = Question(case.zone, run.time or case.now, gpu=identify_gpu(evidence, load_gpus(), None))
    machine = describe_machine(evidence, case.timeline, question.gpu.name if question.gpu else None)
    return Comparison(run, series, analyse(evidence, machine, question), case, machine, question)
