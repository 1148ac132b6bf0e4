"""The biomarker study."""
