"""`talon-reference`: the jobs and the health of a project, with no agent running."""
