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
// LAST-NEXT: %flat = conv.window %both[0, i mod 3, i floordiv 3]
// BLOCK: %pool = conv.reduce %a[n, c, w * 2 + k, ci] over (n = 1, c = 2, w = 3, ci = 4, k = 2)
// BLOCK-NEXT: %both = conv.concat %pool, %pool along 1 {{.*}} -> tensor<1x4x3x4xf32>
// BLOCK-NEXT: %flat = conv.window %both[0, {{.*}}] over (i = 48)
// CHECK-NEXT: return %flat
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
// CHECK-NEXT: %[[COPY:.*]] = conv.window %x[n, c, w] over (n = 1, w = 6, c = 3)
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
