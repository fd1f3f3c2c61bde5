"""The host feature: the operator API, its workers and its panel."""
