"""Saves and loads models. docs/saving.md describes the file."""

from crc_fast.persist.models import load, save

__all__ = ["load", "save"]
