"""What every layer shares: input checks, seeds and tasks."""
