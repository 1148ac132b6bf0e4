"""The measures' kernels. A *batch* has a row a cell, and a column for each of 32 replicates."""
