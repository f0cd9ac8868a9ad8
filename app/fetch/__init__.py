"""Market data, downloaded into a data directory through each source's own client."""
