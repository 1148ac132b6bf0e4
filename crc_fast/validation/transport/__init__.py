"""A fitted model in another cohort: checked, validated and recalibrated."""
