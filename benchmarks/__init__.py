"""Each module with a `main()` measures ours beside a peer or baseline: `python -m benchmarks`."""
