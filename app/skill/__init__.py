"""The test of a model's skill: can it call the market, what drives it, what does it remember?"""
