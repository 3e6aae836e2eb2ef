// RUN: convopt-opt %s -p 'conv-select-algorithm{target=x86-64-v3}' | filecheck %s

!tokens = tensor<20x8xf32>
!scores = tensor<20x20xf32>

// The 20 queries take one band of 24. The division has moved behind the second product.
// CHECK-LABEL: func.func @normalized
// CHECK-NEXT: conv.kernel @y(%k, %v, %q) algorithm = "attention" flops = 12800
// CHECK-SAME: plan = #conv.attention<rows = key, columns = query, tile = 4x24>, #conv.attention<rows = channel,
// CHECK: %queries = conv.window %queries_rows[band, query, depth] over (band = 1, depth = 8, query = 24)
// CHECK-NEXT: %scores = conv.contract %keys[key, depth], %queries[band, depth, query]
// CHECK-NEXT: %add = conv.reduce %scores[band, key, query]
// CHECK-NEXT: %sums = conv.contract %values[key, channel], %scores[band, key, query]
// CHECK-NEXT: %means = conv.elementwise %sums[band, channel, query], %add[band, query]
// CHECK: into [band * 24 + query, channel] where
func.func @normalized(%q: !tokens, %k: !tokens, %v: !tokens) -> !tokens {
  %s = conv.contract %q[i, d], %k[j, d] over (i = 20, j = 20, d = 8) : !tokens, !tokens -> !scores
  %t = conv.reduce %s[i, j] over (i = 20, j = 20) kind add : !scores -> tensor<20xf32>
  %p = conv.elementwise %s[i, j], %t[i] over (i = 20, j = 20) : !scores, tensor<20xf32> -> !scores {
  ^bb0(%score: f32, %total: f32):
    %share = arith.divf %score, %total : f32
    conv.yield %share : f32
  }
  %y = conv.contract %p[i, j], %v[j, c] over (i = 20, c = 8, j = 20) : !scores, !tokens -> !tokens
  return %y : !tokens
}

// A sum over the queries needs all bands.
// CHECK-LABEL: func.func @across_queries
// CHECK-NOT: conv.kernel
func.func @across_queries(%q: !tokens, %k: !tokens, %v: !tokens) -> !tokens {
  %s = conv.contract %q[i, d], %k[j, d] over (i = 20, j = 20, d = 8) : !tokens, !tokens -> !scores
  %t = conv.reduce %s[i, j] over (j = 20, i = 20) kind add : !scores -> tensor<20xf32>
  %p = conv.elementwise %s[i, j], %t[j] over (i = 20, j = 20) : !scores, tensor<20xf32> -> !scores {
  ^bb0(%score: f32, %total: f32):
    %share = arith.divf %score, %total : f32
    conv.yield %share : f32
  }
  %y = conv.contract %p[i, j], %v[j, c] over (i = 20, c = 8, j = 20) : !scores, !tokens -> !tokens
  return %y : !tokens
}
