"""The signal sources through which the end of a job, a trigger's news or an alert is announced."""

COMPLETE_SOURCE = "talon.job_complete"
"""Wakes the agent's model."""

SETTLED_SOURCE = "talon.job_settled"
"""Tells the pipeline run that waits for the job."""

TRIGGER_SOURCE = "talon.trigger_fired"
"""Wakes the session that made a trigger."""

ALERT_SOURCE = "talon.alert"
"""Wakes the agent when its work has stopped and no other wake says so."""
