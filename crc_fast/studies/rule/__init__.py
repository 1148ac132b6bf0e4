"""The risk-rule study."""
