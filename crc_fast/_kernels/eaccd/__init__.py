"""The kernels of EACCD: sums over a sparse life table, the PAM ensemble, and minimax linkage."""
