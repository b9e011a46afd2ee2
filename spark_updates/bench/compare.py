"""A new run beside the earlier ones of its series."""

from dataclasses import dataclass, replace

from spark_updates.blame.analyse import analyse
from spark_updates.blame.priors import DROP_IS_REAL
from spark_updates.blame.question import Question
from spark_updates.collect.case import Case
from spark_updates.knowledge.gpu_choice import identify_gpu
from spark_updates.knowledge.gpus import load_gpus
from spark_updates.model.blame import Blame, Verdict
from spark_updates.model.evidence import Evidence
from spark_updates.model.runs import Run, Series
from spark_updates.model.timeline import Machine
from spark_updates.series.grouping import group_series
from spark_updates.timeline.machines import describe_machine


@dataclass(frozen=True, slots=True)
class Comparison:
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
        return any(not drop.recovered and drop.probability >= DROP_IS_REAL for drop in self.blame.drops)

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
