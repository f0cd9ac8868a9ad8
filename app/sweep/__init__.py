"""A sweep: read its file, check each cell of its grid, run the cells on Dask, and compare them."""
