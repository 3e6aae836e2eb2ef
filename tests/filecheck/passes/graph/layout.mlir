// RUN: convopt-opt %s -p conv-propagate-layout | filecheck %s --check-prefixes=CHECK,LAST
// RUN: convopt-opt %s -p 'conv-propagate-layout{block=4}' | filecheck %s --check-prefixes=CHECK,BLOCK
// RUN: not convopt-opt %s -p 'conv-propagate-layout{block=0}' 2>&1 | filecheck %s --check-prefix=ZERO

// ZERO: error: a block must have at least 1 channel, not 0

// The ends of the region convert as they compute. Five channels take two blocks.
// CHECK-LABEL: func.func @chain
// LAST-NEXT: %a = conv.convolution %x, %w layout(ncw, fcw, nwc) {{.*}} -> tensor<1x6x5xf32>
// LAST-NEXT: %b = conv.convolution %a, %v layout(nwc, fcw, ncw) {{.*}} -> tensor<1x3x6xf32>
// BLOCK-NEXT: %a = conv.convolution %x, %w layout(ncw, fcw, ncw4c) {{.*}} -> tensor<1x2x6x4xf32>
// BLOCK-NEXT: %b = conv.convolution %a, %v layout(ncw4c, fcw, ncw) {{.*}} -> tensor<1x3x6xf32>
// CHECK-NEXT: return %b
func.func @chain(%x: tensor<1x3x6xf32>, %w: tensor<5x3x1xf32>, %v: tensor<3x5x1xf32>) -> tensor<1x3x6xf32> {
  %a = conv.convolution %x, %w : tensor<1x3x6xf32>, tensor<5x3x1xf32>
  %b = conv.convolution %a, %v : tensor<1x5x6xf32>, tensor<3x5x1xf32>
  return %b : tensor<1x3x6xf32>
}

// CHECK-LABEL: func.func @pool_and_concat
// LAST: %pool = conv.reduce %a[n, w * 2 + k, c] over (n = 1, w = 3, c = 8, k = 2)
// LAST-NEXT: %both = conv.concat %pool, %pool along 2
// LAST-NEXT: %flat = conv.elementwise %both[0, i_1, i] over (i = 16, i_1 = 3) into [i * 3 + i_1]
// BLOCK: %pool = conv.reduce %a[n, c, w * 2 + k, ci] over (n = 1, c = 2, w = 3, ci = 4, k = 2)
// BLOCK-NEXT: %both = conv.concat %pool, %pool along 1 {{.*}} -> tensor<1x4x3x4xf32>
// BLOCK-NEXT: %flat = conv.window %both[0, {{.*}}] over (i = 48)
// CHECK: return %flat
func.func @pool_and_concat(%x: tensor<1x3x6xf32>, %w: tensor<8x3x1xf32>) -> tensor<48xf32> {
  %a = conv.convolution %x, %w : tensor<1x3x6xf32>, tensor<8x3x1xf32>
  %pool = conv.reduce %a[n, c, w * 2 + k] over (n = 1, c = 8, w = 3, k = 2) kind max : tensor<1x8x6xf32> -> tensor<1x8x3xf32>
  %both = conv.concat %pool, %pool along 1 : tensor<1x8x3xf32>, tensor<1x8x3xf32> -> tensor<1x16x3xf32>
  %flat = conv.window %both[0, i floordiv 3, i mod 3] over (i = 48) : tensor<1x16x3xf32> -> tensor<48xf32>
  return %flat : tensor<48xf32>
}

// A partial block would leave a gap in the concatenation, so there the channels go last.
// CHECK-LABEL: func.func @odd_pieces
// CHECK-NEXT: %a = conv.convolution %x, %w layout(ncw, fcw, nwc)
// CHECK-NEXT: %[[COPY:.*]] = conv.window %x[d0, d1, d2] over (d0 = 1, d2 = 6, d1 = 3)
// CHECK-NEXT: conv.concat %a, %[[COPY]] along 2
func.func @odd_pieces(%x: tensor<1x3x6xf32>, %w: tensor<5x3x1xf32>, %v: tensor<3x8x1xf32>) -> tensor<1x3x6xf32> {
  %a = conv.convolution %x, %w : tensor<1x3x6xf32>, tensor<5x3x1xf32>
  %both = conv.concat %a, %x along 1 : tensor<1x5x6xf32>, tensor<1x3x6xf32> -> tensor<1x8x6xf32>
  %b = conv.convolution %both, %v : tensor<1x8x6xf32>, tensor<3x8x1xf32>
  return %b : tensor<1x3x6xf32>
}

// CHECK-LABEL: func.func @left_alone
// CHECK-NEXT: %returned = conv.convolution %x, %w layout(ncw, fcw) :
// CHECK-NEXT: %filter = conv.convolution %returned, %w layout(ncw, fcw) :
// CHECK-NEXT: %y = conv.convolution %x, %filter layout(ncw, fcw) :
func.func @left_alone(%x: tensor<1x3x6xf32>, %w: tensor<3x3x1xf32>) -> (tensor<1x3x6xf32>, tensor<1x1x1xf32>) {
  %returned = conv.convolution %x, %w : tensor<1x3x6xf32>, tensor<3x3x1xf32>
  %filter = conv.convolution %returned, %w : tensor<1x3x6xf32>, tensor<3x3x1xf32>
  %y = conv.convolution %x, %filter : tensor<1x3x6xf32>, tensor<1x3x6xf32>
  return %returned, %y : tensor<1x3x6xf32>, tensor<1x1x1xf32>
}

// CHECK-LABEL: func.func @read_inside_a_loop
// CHECK-NEXT: %a = conv.convolution %x, %w layout(ncw, fcw) :
func.func @read_inside_a_loop(%x: tensor<1x3x6xf32>, %w: tensor<3x3x1xf32>) {
  %a = conv.convolution %x, %w : tensor<1x3x6xf32>, tensor<3x3x1xf32>
  affine.for %i = 0 to 2 {
    %b = conv.convolution %a, %w : tensor<1x3x6xf32>, tensor<3x3x1xf32>
  }
  return
}

// The transposes cancel, as they do in a file from TensorFlow.
// CHECK-LABEL: func.func @transposes
// LAST-NEXT: %a = conv.convolution %x, %w layout(nwc, fcw) :
// LAST-NEXT: return %a
func.func @transposes(%x: tensor<1x6x3xf32>, %w: tensor<5x3x3xf32>) -> tensor<1x4x5xf32> {
  %first = conv.window %x[n, w, c] over (n = 1, c = 3, w = 6) : tensor<1x6x3xf32> -> tensor<1x3x6xf32>
  %a = conv.convolution %first, %w : tensor<1x3x6xf32>, tensor<5x3x3xf32>
  %last = conv.window %a[n, c, w] over (n = 1, w = 4, c = 5) : tensor<1x5x4xf32> -> tensor<1x4x5xf32>
  return %last : tensor<1x4x5xf32>
}

// A sum and a pointwise layer take the pixels as they are stored. Only the result is reordered.
// CHECK-LABEL: func.func @pixels_in_any_order
// LAST-NEXT: %sum = conv.elementwise %x[one, w, c] over (one = 1, w = 6, c = 3)
// LAST: %a = conv.convolution %sum, %w layout(nwc, fcw) :
// LAST-NEXT: conv.elementwise %a[0, w_1 * 3 + w, c] over (w = 3, w_1 = 2, c = 5) into [0, w * 2 + w_1, c]
func.func @pixels_in_any_order(%x: tensor<1x6x3xf32>, %w: tensor<5x3x1xf32>) -> tensor<1x6x5xf32> {
  %mixed = conv.window %x[n, w mod 2 * 3 + w floordiv 2, c] over (n = 1, w = 6, c = 3) : tensor<1x6x3xf32> -> tensor<1x6x3xf32>
  %sum = conv.elementwise %mixed[n, w, c] over (n = 1, w = 6, c = 3) : tensor<1x6x3xf32> -> tensor<1x6x3xf32> {
  ^bb0(%v: f32):
    %twice = arith.addf %v, %v : f32
    conv.yield %twice : f32
  }
  %a = conv.convolution %sum, %w layout(nwc, fcw) : tensor<1x6x3xf32>, tensor<5x3x1xf32>
  return %a : tensor<1x6x5xf32>
}

// CHECK-LABEL: func.func @halves_joined_again
// LAST-NEXT: conv.concat %x, %y along 1
func.func @halves_joined_again(%x: tensor<2x5xf32>, %y: tensor<2x1xf32>) -> tensor<2x6xf32> {
  %a = conv.window %x[i, j] over (i = 2, j = 2) : tensor<2x5xf32> -> tensor<2x2xf32>
  %b = conv.window %x[i, j + 2] over (i = 2, j = 3) : tensor<2x5xf32> -> tensor<2x3xf32>
  %all = conv.concat %a, %b, %y along 1 : tensor<2x2xf32>, tensor<2x3xf32>, tensor<2x1xf32> -> tensor<2x6xf32>
  return %all : tensor<2x6xf32>
}
