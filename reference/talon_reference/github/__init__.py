"""Reading from GitHub and writing to it."""
