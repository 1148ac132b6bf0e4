"""A risk calculator in the browser, for any saved model."""

from crc_fast.calculator.app import make_app, serve

__all__ = ["make_app", "serve"]
