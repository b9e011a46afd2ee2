"""One measurement with nobody watching."""

import re
from contextlib import suppress
from pathlib import Path

from spark_updates.bench.address import parse_address
from spark_updates.bench.client import Client
from spark_updates.bench.compare import compare
from spark_updates.bench.measure import warm_up
from spark_updates.bench.run import run_without_speed, take_run
from spark_updates.bench.server import discover
from spark_updates.collect.case import Case
from spark_updates.model.drops import Drop
from spark_updates.model.errors import InputError, SparkUpdatesError
from spark_updates.model.record import Struct
from spark_updates.model.wording import figure
from spark_updates.readers.json_values import member, parse_json
from spark_updates.readers.machine.nvidia_smi_query import QUERY_ARGUMENTS, parse_query_csv
from spark_updates.sources.commands import run_command
from spark_updates.sources.machine import MachineFiles
from spark_updates.store.changes import save
from spark_updates.watch.settings import Watch

_RUNNING = re.compile(
    rb"^(?:vllm:num_requests_running|sglang:num_running_reqs|llamacpp:requests_processing)(?:\{.*\})? (\S{1,40})", re.M
)
_BUSY_GPU_PERCENT = 30


class Night(Struct, frozen=True):
    outcome: str
    failed: bool = False
    drop: Drop | None = None  # a likely one, which has not recovered

    @property
    def is_confirmed(self) -> bool:
        """One slow run may be someone else's doing."""
        return self.drop is not None and len(self.drop.slow_runs) > 1


def measure_once(watch: Watch, case: Case) -> Night:
    client = Client(parse_address(watch.url, Path(watch.api_key_file) if watch.api_key_file else None), watch.timeout)
    store = MachineFiles.this_one().store_path
    try:
        server = discover(client, None, watch.model)
        if _is_busy(client, case, watch.local):
            return Night("Skipped: the server or its GPU was busy.")
        warm_up(client, server)
        run, measurement = take_run(client, server, watch.local, case, watch.seconds, lambda share, text: None)
    except SparkUpdatesError as error:
        save(store, [run_without_speed(watch.model, None if watch.local else watch.url)], case.evidence)
        where = " Options go with `spark-updates watch install`, not with `watch run`." if " --" in str(error) else ""
        return Night(f"No speed, and saved as such. {error}{where}", failed=True)
    if measurement.shared:
        return Night("Not saved: the server began to answer others meanwhile.")
    run = save(store, [run], case.evidence).added[0]
    drop = max(compare(run, case, watch.local).lasting_drops, key=lambda drop: drop.first_bad_run, default=None)
    phase = drop.track.metric.phase if drop else None
    remark = f" {(phase or 'it').capitalize()} is {drop.slowdown:.0%} slower than it was." if drop else ""
    return Night(f"{figure(run.metrics[0].value)} tok/s from {run.model}.{remark}", drop=drop)


def _is_busy(client: Client, case: Case, local: bool) -> bool:
    """Only a server that does not say is judged by its GPU, which some engines keep spinning while idle."""
    if counts := _RUNNING.findall(client.get_if_there("/metrics")):
        return any(re.search(rb"[1-9]", count) for count in counts)
    if isinstance(slots := parse_json(client.get_if_there("/slots")), list):
        return any(member(slot, "is_processing") for slot in slots)
    with suppress(InputError):
        gpus = parse_query_csv(run_command(QUERY_ARGUMENTS).text, case.zone) if local else []
        return any((gpu.utilisation or 0) > _BUSY_GPU_PERCENT for gpu in gpus)
    return False
