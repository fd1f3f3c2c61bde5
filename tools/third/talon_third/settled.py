"""Tells a waiting run that its job has ended."""

import asyncio
import logging

from kestrel_sdk.signals import Signal, SignalMode

from .jobs import Jobs

log = logging.getLogger(__name__)

SOURCE = "talon.job_settled"
ADMISSION_SECONDS = 30


async def publish(jobs: Jobs, job_id: str) -> None:
    """For a job that has ended. After any failure the next poll tries again."""
    job, host = jobs.get(job_id), jobs.registry.host
    dispatcher, did = host.get("dispatcher"), host.get("did")
    if not job.get("waiting_run") or job.get("settled") or dispatcher is None or did is None:
        return
    payload = {"job_id": job_id, "status": job["status"], "disposition": job["disposition"]}
    signal = Signal(
        SOURCE, "job_settled", SignalMode.ARTIFACT, payload, did, session_id=job["waiting_run"]
    )
    try:
        async with asyncio.timeout(ADMISSION_SECONDS):
            handle = await dispatcher.enqueue_signal(signal, source_event_id=f"{SOURCE}:{job_id}")
            receipt = await handle.wait_for_durable_admission()
    except Exception:  # the wake must go out all the same
        log.warning("could not publish %s for job %s", SOURCE, job_id, exc_info=True)
        return
    if receipt.acknowledged:
        jobs.remember(job_id, {"settled": True})
