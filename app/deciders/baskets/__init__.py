"""A model that trades options: what it may choose, what it is shown, and how it is asked."""
