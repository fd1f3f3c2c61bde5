"""Scripts that an agent writes to be woken, supervised with the code that supervises jobs."""
