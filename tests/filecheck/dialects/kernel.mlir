// RUN: convopt-opt %s --split-input-file --verify-diagnostics | convopt-opt --split-input-file | filecheck %s
// RUN: convopt-opt %s --split-input-file --verify-diagnostics --mlir-print-op-generic | convopt-opt --split-input-file | filecheck %s
// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p convert-conv-to-affine | filecheck %s --check-prefix=LOOPS

// A kernel may have several results. Its function takes a buffer for each.
// CHECK: conv.kernel @"a/b"(%x, %w) algorithm = "mine" flops = 384 plan = #conv.product<rows = m, columns = f, tile = 4x8> : tensor<4x6xf32>, tensor<6x8xf32> -> tensor<4x8xf32>, tensor<8xf32> {
// CHECK-NEXT: conv.contract %x[m, c], %w[c, f]
// LOOPS: func.func private @a_b(%x: memref<4x6xf32>, %w: memref<6x8xf32>, %out: memref<4x8xf32>, %out_1: memref<8xf32>)
// LOOPS-SAME: conv.plan = "#conv.product<rows = m, columns = f, tile = 4x8>"
// LOOPS: call @a_b(%x, %w, %y, %most) {conv.layer = "a/b", conv.flops = 384
func.func @two_results(%x: tensor<4x6xf32>, %w: tensor<6x8xf32>) -> (tensor<4x8xf32>, tensor<8xf32>) {
  %y, %most = conv.kernel @"a/b"(%x, %w) algorithm = "mine" flops = 384 plan = #conv.product<rows = m, columns = f, tile = 4x8>
      : tensor<4x6xf32>, tensor<6x8xf32> -> tensor<4x8xf32>, tensor<8xf32> {
    %sums = conv.contract %x[m, c], %w[c, f] over (m = 4, f = 8, c = 6) : tensor<4x6xf32>, tensor<6x8xf32> -> tensor<4x8xf32>
    %peaks = conv.reduce %sums[m, f] over (f = 8, m = 4) kind max : tensor<4x8xf32> -> tensor<8xf32>
    conv.yield %sums, %peaks : tensor<4x8xf32>, tensor<8xf32>
  }
  return %y, %most : tensor<4x8xf32>, tensor<8xf32>
}

// -----

func.func @isolated(%x: tensor<4xf32>, %other: tensor<4xf32>) -> tensor<4xf32> {
  %y = conv.kernel @k(%x) : tensor<4xf32> -> tensor<4xf32> {
    // expected-error @+1 {{uses %other where it is not defined}}
    %copy = conv.window %other[i] over (i = 4) : tensor<4xf32> -> tensor<4xf32>
    conv.yield %copy : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}

// -----

func.func @nothing_computed(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = conv.kernel @k(%x) : tensor<4xf32> -> tensor<4xf32> {
    // expected-error @+1 {{each result of a kernel must come from a stage of its own}}
    conv.yield %x : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}

// -----

func.func @wrong_loop(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %y = conv.kernel @k(%x) plan = #conv.gemm<rows = c, columns = f, tile = 4x4, block = 4> : tensor<4x4xf32> -> tensor<4x4xf32> {
    // expected-error @+1 {{the plan names 'c', but the result's loops are m, f}}
    %sums = conv.contract %x[m, c], %x[c, f] over (m = 4, f = 4, c = 4) : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
    conv.yield %sums : tensor<4x4xf32>
  }
  return %y : tensor<4x4xf32>
}

// -----

func.func @no_block(%x: tensor<4xf32>) {
  // expected-error @+1 {{a gemm plan needs its 'block'}}
  %y = conv.kernel @k(%x) plan = #conv.gemm<rows = m, columns = f, tile = 4x4> : tensor<4xf32> -> tensor<4xf32> {
  }
  return
}
