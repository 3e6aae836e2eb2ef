"""Attention as one kernel, in which the scores of a band of queries never leave the cache.

`pattern` finds it among the stages, `planning` prices the bands, and `rewriting` makes the kernel.
"""
