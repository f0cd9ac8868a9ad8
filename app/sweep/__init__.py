"""A grid of ordinary runs on Dask: file -> cells -> checks -> workers -> one table."""
