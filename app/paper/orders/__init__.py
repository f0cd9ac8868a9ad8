"""The real orders behind a run's trades, for a person or a program to carry out."""
