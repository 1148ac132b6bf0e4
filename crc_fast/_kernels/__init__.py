"""Compiled loops: arrays in, arrays out. Nothing here checks a bound; the callers do."""
