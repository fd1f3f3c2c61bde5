"""The signal sources through which the end of a job, or a trigger's news, is announced."""

COMPLETE_SOURCE = "talon.job_complete"
"""Wakes the agent's model."""

SETTLED_SOURCE = "talon.job_settled"
"""Tells the pipeline run that waits for the job."""

TRIGGER_SOURCE = "talon.trigger_fired"
"""Wakes the session that made a trigger."""
