"""The BART risk study, a module for each part of its report."""
