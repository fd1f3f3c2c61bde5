"""Features that conform, yet are built otherwise than the reference. The suite must pass each."""
