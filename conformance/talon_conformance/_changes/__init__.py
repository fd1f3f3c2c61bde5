"""Which cases can see what has changed in a target since it was last judged whole."""
