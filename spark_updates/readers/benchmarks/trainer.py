"""The summary that Hugging Face's Trainer prints, as a dictionary or under `***** train metrics *****`.

{'train_runtime': 812.4, 'train_samples_per_second': 9.85, 'train_steps_per_second': 1.23, 'epoch': 1.0}
  train_samples_per_second =      9.850
"""

import re

from spark_updates.model.evidence import Evidence
from spark_updates.model.record import replace
from spark_updates.model.runs import Phase
from spark_updates.readers.benchmarks.figures import NUMBER, rate
from spark_updates.readers.benchmarks.results import Results
from spark_updates.readers.document import Document
from spark_updates.readers.format import ReadOptions

_SPEED = re.compile(rf"\b(train|eval|test|predict)_samples_per_second['\"]? {{0,20}}[:=] {{0,20}}['\"]?({NUMBER})")


def read(document: Document, options: ReadOptions) -> Evidence:
    results = Results(document, options, "hf-trainer", "Trainer")
    for line, speed in results.matches(_SPEED):
        metrics = tuple(rate("samples_s", speed[2], Phase.OVERALL, unit="samples/s"))
        run = replace(results.blank(line), metrics=metrics, workload={"test": speed[1]})
        # The example scripts print the dictionary, and then the same again as a list.
        if "=" not in speed[0] or not any(last.metrics == metrics for last in results.runs[-2:]):
            results.add(run)
    return results.evidence()
