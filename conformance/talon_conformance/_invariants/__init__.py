"""The rules that every trace must keep, and the checker that applies them."""
