"""Bars of futures and options.

Each file is converted once (`sheets`, `naming`, `converting`) and kept in the `cache`. A `catalog`
joins the converted files, and `source` hands their bars to the engine, the verdict and `check`.
"""
