"""The signal sources through which the end of a job is announced."""

COMPLETE_SOURCE = "talon.job_complete"
"""Wakes the agent's model."""

SETTLED_SOURCE = "talon.job_settled"
"""Tells the pipeline run that waits for the job."""
