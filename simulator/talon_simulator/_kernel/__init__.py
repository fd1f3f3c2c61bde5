"""Clock-stepping, real processes and the links to hosts. It knows nothing of Talon."""
