"""The cases, a file per area. Each names its clause; the observed value stands on the left."""
