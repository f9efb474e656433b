"""Read, validate and stage the one drop in a bucket, as a run does, and stop there: stage.py CONFIG OUTPUT [cloud]."""

import sys
from pathlib import Path

from dropload.__main__ import tune_process


def stage(config_path: str, output: str, *cloud: str) -> bool:
    from dropload.app.features import plan_for
    from dropload.app.wiring import load_config
    from dropload.buckets.folder.bucket import FolderBucket
    from dropload.core.clock import real_clock
    from dropload.core.results import Report
    from dropload.guards.observer import observers_for
    from dropload.pipeline.context import UNLIMITED, Context
    from dropload.pipeline.stage.files import Origin, stage_file
    from dropload.state.table_lease import TableLease

    class AsIfRemote(FolderBucket):
        """What is staged for a cloud bucket gets compressed."""

        def locate(self, name: str) -> str:
            return f"gs://bench/{name}"

    config = load_config(config_path)
    bucket = (AsIfRemote if cloud else FolderBucket)(Path(config.bucket))
    context = Context(
        config=config,
        bucket=bucket,
        warehouse=None,
        mailer=None,
        clock=real_clock,
        lock_folder=Path(output).parent,
        planner=plan_for,
        obstacle_to_placing=None,  # Nothing is committed here.
        place_late_files=None,
        limits=UNLIMITED,
        report=Report(),
    )
    (integration,) = config.integrations.values()
    (stored,) = bucket.drops()
    with TableLease(context, "bench").acquire() as lease:
        plan = plan_for(config, integration, integration.table)
        observer = observers_for(config, integration)(stored.name)
        part = stage_file(context, lease, integration, plan, stored, Origin(stored.name, 0, 0), observer)
        observer.traits()
        if part.ok:
            Path(config.bucket, part.data.name).replace(output)
    return part.ok


if __name__ == "__main__":
    tune_process()
    sys.exit(0 if stage(*sys.argv[1:]) else 1)
