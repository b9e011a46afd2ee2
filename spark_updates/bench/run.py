"""A measurement as a run, with the software that produced it."""

import platform
from datetime import UTC, datetime

from spark_updates.bench import host, workload
from spark_updates.bench.client import Client
from spark_updates.bench.measure import Measurement, Progress, measure
from spark_updates.bench.running import with_command_line
from spark_updates.bench.server import Server
from spark_updates.collect.case import Case
from spark_updates.model.machine import Fact
from spark_updates.model.record import replace
from spark_updates.model.runs import BENCH, Run, TimeSource


def take_run(
    client: Client, server: Server, local: bool, case: Case, seconds: float, progress: Progress
) -> tuple[Run, Measurement]:
    """This machine's kernel, driver, boot and GPU say nothing of a server elsewhere, so only a local run has them."""
    if not local:
        measurement = measure(client, server, seconds, progress)
        return _run(server, client.address.url, measurement), measurement
    with host.sampling_gpu(case.zone) as readings:
        measurement = measure(client, server, seconds, progress)
    run, gpu = _run(server, None, measurement), host.typical_reading(list(readings))
    run = with_command_line(run, client.address, case.evidence.inventories, case.now)
    driver = case.evidence.facts.get(Fact.DRIVER) or (gpu and gpu.driver)
    software = {**run.software, "kernel": platform.release(), **({"driver": driver} if driver else {})}
    run = replace(run, software=software, gpu=gpu, gpu_name=gpu.name if gpu else None, boot_id=host.boot_id())
    return run, measurement


def run_without_speed(model: str, remote_url: str | None) -> Run:
    return Run(
        format=BENCH,
        tool="spark-updates bench",
        source="bench",
        line=0,
        metrics=(),
        time=datetime.now(UTC),
        time_source=TimeSource.CONTENT,
        model=model,
        concurrency=1,
        workload={"test": workload.NAME, **({"server": remote_url} if remote_url else {})},
    )


def _run(server: Server, remote_url: str | None, measurement: Measurement) -> Run:
    conditions = {"speculation": measurement.speculative, "other-requests": measurement.shared}
    return replace(
        run_without_speed(server.model, remote_url),
        metrics=measurement.metrics,
        # Lengths as counted would move with the chat template, and split the series at an engine's upgrade.
        output_tokens=workload.OUTPUT_TOKENS,
        software={"engine": server.software} if server.software else {},
        settings={**server.settings, **{name: "on" for name, holds in conditions.items() if holds}},
        model_bytes=server.model_bytes,
        model_parameters=server.model_parameters,
    )
