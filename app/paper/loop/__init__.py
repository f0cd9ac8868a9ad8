"""A run in real time: when it wakes, what it decides, and whom it tells."""
