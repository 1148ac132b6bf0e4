"""Each paper's whole analysis, for your own cohort."""
