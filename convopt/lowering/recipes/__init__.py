"""Recipes: each turns one kind of plan, or one kind of loop nest, into steps on a `Schedule`.

`gemm`, `fused_gemms`, `stencil` and `product` follow plans. They share `register_tile`, `packing`
and `prefetching`. `matcher` makes a plan for a contraction that has none.
"""
