"""The record of a run, and the state that follows from it."""
