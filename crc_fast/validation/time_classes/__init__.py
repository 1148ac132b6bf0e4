"""Classes of survival time, and the screening of their predictors."""
