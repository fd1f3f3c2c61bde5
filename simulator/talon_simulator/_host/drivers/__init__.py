"""What the three hosts share: how they find the target and answer the world's calls."""
