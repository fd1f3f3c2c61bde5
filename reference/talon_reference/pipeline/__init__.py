"""`fleet_coding_pipeline`: its definition, its stages and its signal sources."""
