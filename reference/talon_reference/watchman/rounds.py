"""The watchman's tasks: one looks for trouble every hour, and one delivers the alerts."""

import asyncio
import functools
import logging
import time

from talon_reference.alerts import OpenStage, Sighting
from talon_reference.coordinator import Coordinator
from talon_reference.jobs.date_steps import date_offset_s
from talon_reference.pipeline.stages import Stages
from talon_reference.retrying import until_it_works
from talon_reference.signal_names import ALERT_SOURCE
from talon_reference.waking import wake_agent
from talon_reference.watchman.troubles import troubles

# The first round comes early, or an agent that keeps restarting would never make one.
_FIRST_ROUND_S, _ROUND_S = 20, 60 * 60
_ALERTS_PER_WAKE = 10
logger = logging.getLogger(__name__)


class Watchman:
    def __init__(self, talon: Coordinator, stages: Stages) -> None:
        self._talon, self._stages = talon, stages
        self._date_offset_s = date_offset_s()

    def start(self) -> None:
        self._talon.jobs.tasks.start_or_join("alerts", self._deliver)
        self._talon.jobs.tasks.start_or_join("rounds", self._make_rounds)

    async def _deliver(self) -> None:
        alerts = self._talon.alerts
        while await alerts.has_news.wait():
            alerts.has_news.clear()
            while alerts.state.due:
                await until_it_works("an alert", self._send_some)

    async def _send_some(self) -> None:
        alerts = self._talon.alerts
        some = alerts.state.due[:_ALERTS_PER_WAKE]
        await wake_agent(self._talon.host, ALERT_SOURCE, None, {"alerts": some})
        del alerts.state.due[: len(some)]
        await alerts.store()

    async def _make_rounds(self) -> None:
        alerts, wait_s = self._talon.alerts, _FIRST_ROUND_S
        while True:
            await alerts.store()
            for stage in alerts.stranded():
                follow_up = functools.partial(self._follow_up, stage)
                self._talon.jobs.tasks.start_or_join(f"stranded {stage.key}", follow_up)
            await asyncio.sleep(wait_s)
            wait_s = _ROUND_S
            try:
                await self._look_for_trouble()
            except Exception:  # the next round must still come
                logger.exception("the search for what stops Talon failed")

    async def _look_for_trouble(self) -> None:
        alerts, found = self._talon.alerts, {}
        self._follow_a_step_back()
        async for trouble in troubles(self._talon):
            now = time.time()
            found[trouble.key] = seen = alerts.state.troubles.get(trouble.key, Sighting(since=now))
            if not seen.is_told and now - seen.since >= trouble.patience_s:
                alerts.add(trouble.text)
                alerts.state.troubles[trouble.key] = seen
                seen.is_told = True
        # One that has ended is forgotten, so that its return is told again.
        alerts.state.troubles = found

    def _follow_a_step_back(self) -> None:
        """Moves each sighting back with the date, so that its alert comes no later."""
        earlier_s, self._date_offset_s = self._date_offset_s, date_offset_s()
        step_s = min(0, round(self._date_offset_s - earlier_s))
        for seen in self._talon.alerts.state.troubles.values():
            # A step before this boot shows only as a sighting in the future.
            seen.since = min(seen.since + step_s, time.time())

    async def _follow_up(self, stage: OpenStage) -> None:
        """The host never enters a stage twice, so what is left of the run is done here."""
        try:
            job = await self._stages.job_of_run(stage.run_id)
            if job is None:
                outcome = "It has no job. Dispatch its issue again."
            elif stage.awaits_ci:
                verdict = await self._stages.verify_ci({"job_id": job.id})
                outcome = f"Its pull request, #{verdict['pr']}, is green."
            else:
                outcome = f"Its job, {job.id}, will not have its CI judged. Check that yourself."
        except Exception as error:  # as in the stage, whatever is raised is the verdict
            outcome = f"It did not come out green: {error}"
        self._talon.alerts.add(
            f"{stage.title} was interrupted in its stage {stage.name}, by a restart or by the "
            f"host, and will not go on. {outcome}"
        )
        await self._talon.alerts.close(stage)
