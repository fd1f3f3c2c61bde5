"""One run of the suite: its options, its runner, the verdict on each case, and the baseline."""
