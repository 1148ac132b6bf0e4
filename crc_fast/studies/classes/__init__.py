"""The study of survival classes."""
