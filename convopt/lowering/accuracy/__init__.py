"""What keeps results within the contract of docs/numerics.md, whatever the data.

`rounding` says how long a sum may be, and `plain_sums` finds the layers that may not use Winograd.
It asks `jumps` about comparisons, and `extremes` about NaNs that a model makes itself.
"""
