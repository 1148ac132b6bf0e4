"""The staging study."""
