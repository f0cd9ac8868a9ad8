"""Whether a model can call the market, what drives its answers, and what it remembers."""
