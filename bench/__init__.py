"""`make bench`: every speed and memory target, measured in one run."""
