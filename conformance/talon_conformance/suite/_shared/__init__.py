"""What the cases of several areas use, and users are not offered. `staging` has the rest."""
