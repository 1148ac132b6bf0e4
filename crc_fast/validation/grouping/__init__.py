"""Risk groups, and how they fare."""
