"""`convopt tune`: measure the ways to compute each layer, and record the fastest.

`search` spends the budget. `candidates` says what to try next, a `trial` validates and times it,
`race` says whether it won, and `store` keeps the winners for later compiles.
"""
