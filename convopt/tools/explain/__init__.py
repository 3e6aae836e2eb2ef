"""`convopt explain`: what the compiler did to each layer, and why.

`trace` watches the passes at work and gives an `Explanation`; `text` and `page` show it.
"""
