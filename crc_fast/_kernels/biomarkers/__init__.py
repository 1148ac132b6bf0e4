"""Kernels of the survival screen."""
