"""A real `KestrelAgent` with real Workflows and no model: the ground truth."""
