"""The kernels of Bayesian additive regression trees. docs/architecture.md has the tour."""
