"""A trace as a story in lanes: host, feature, each job and GitHub."""
