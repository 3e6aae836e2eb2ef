// RUN: convopt-opt %s --conv-fuse-epilogue | filecheck %s

!x = tensor<1x2x8xf32>
!w = tensor<4x2x3xf32>
!y = tensor<1x4x6xf32>

// A bias, then a residual that is defined after the convolution and is the left operand.
// CHECK-LABEL: @bias_and_residual
// CHECK-NEXT: %skip = conv.window
// CHECK-NEXT: %sums = conv.convolution %x, %w layout(ncw, fcw) {conv.layer = "kept"} : {{.*}} epilogue(%b[c] : tensor<4xf32>, %skip[c, w] : tensor<4x6xf32>) {
// CHECK-NEXT: ^bb0(%sum: f32, %q: f32, %other: f32):
// CHECK-NEXT:   %r = arith.addf %sum, %q : f32
// CHECK-NEXT:   %difference = arith.subf %other, %r : f32
// CHECK-NEXT:   conv.yield %difference : f32
// CHECK-NEXT: }
// CHECK-NEXT: func.return %sums
func.func @bias_and_residual(%x: !x, %w: !w, %b: tensor<4xf32>) -> !y {
  %sums = conv.convolution %x, %w {conv.layer = "kept"} : !x, !w
  %biased = conv.elementwise %sums[0, j, k], %b[j] over (i = 1, j = 4, k = 6) : !y, tensor<4xf32> -> !y {
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    conv.yield %r : f32
  }
  %skip = conv.window %x[0, i, j] over (i = 4, j = 6) : !x -> tensor<4x6xf32>
  %y = conv.elementwise %skip[j, k], %biased[i, j, k] over (i = 1, j = 4, k = 6) : tensor<4x6xf32>, !y -> !y {
  ^bb0(%other: f32, %p: f32):
    %difference = arith.subf %other, %p : f32
    conv.yield %difference : f32
  }
  return %y : !y
}

// CHECK-LABEL: @transposed_and_read_twice
// CHECK-NEXT: conv.convolution %x, %w layout(ncw, fcw, nwc) : {{.*}} -> tensor<1x6x4xf32> epilogue {
// CHECK: arith.mulf %sum, %sum
// CHECK-NOT: conv.elementwise
func.func @transposed_and_read_twice(%x: !x, %w: !w) -> tensor<1x6x4xf32> {
  %sums = conv.convolution %x, %w : !x, !w
  %y = conv.elementwise %sums[i, k, j], %sums[i, k, j] over (i = 1, j = 6, k = 4) : !y, !y -> tensor<1x6x4xf32> {
  ^bb0(%p: f32, %q: f32):
    %r = arith.mulf %p, %q : f32
    conv.yield %r : f32
  }
  return %y : tensor<1x6x4xf32>
}

// CHECK-LABEL: @two_convolutions
// CHECK-NEXT: %a = conv.convolution {{.*}} -> tensor<1x4x6xf32>{{$}}
// CHECK-NEXT: %b = conv.convolution {{.*}} epilogue(%a[n, c, w] : tensor<1x4x6xf32>) {
// CHECK: arith.divf %p, %sum
func.func @two_convolutions(%x: !x, %w: !w) -> !y {
  %a = conv.convolution %x, %w : !x, !w
  %b = conv.convolution %x, %w : !x, !w
  %y = conv.elementwise %a[i, j, k], %b[i, j, k] over (i = 1, j = 4, k = 6) : !y, !y -> !y {
  ^bb0(%p: f32, %q: f32):
    %r = arith.divf %p, %q : f32
    conv.yield %r : f32
  }
  return %y : !y
}

// CHECK-LABEL: @chain
// CHECK-NEXT: %z = conv.elementwise %x[b * 2, a], %s[] over (a = 3, b = 2) : tensor<4x3xf32>, f32 -> tensor<3x2xf32> {
// CHECK: %e = math.exp %p
// CHECK-NEXT: arith.subf %t, %e
func.func @chain(%x: tensor<4x3xf32>, %s: f32) -> tensor<3x2xf32> {
  %y = conv.elementwise %x[i * 2, j] over (i = 2, j = 3) : tensor<4x3xf32> -> tensor<2x3xf32> {
  ^bb0(%p: f32):
    %e = math.exp %p : f32
    conv.yield %e : f32
  }
  %z = conv.elementwise %s[], %y[b, a] over (a = 3, b = 2) : f32, tensor<2x3xf32> -> tensor<3x2xf32> {
  ^bb0(%t: f32, %q: f32):
    %r = arith.subf %t, %q : f32
    conv.yield %r : f32
  }
  return %z : tensor<3x2xf32>
}

// CHECK-LABEL: @left_alone
func.func @left_alone(%x: !x, %w: !w, %s: f32, %long: tensor<9xf32>) -> !y {
  // CHECK: %used_twice = conv.elementwise
  %a = conv.convolution %x, %w : !x, !w
  %used_twice = conv.elementwise %a[i, j, k] over (i = 1, j = 4, k = 6) : !y -> !y {
  ^bb0(%p: f32):
    conv.yield %p : f32
  }
  // CHECK: %broadcast = conv.elementwise
  %b = conv.convolution %x, %w : !x, !w
  %broadcast = conv.elementwise %b[0, j, k] over (i = 2, j = 4, k = 6) : !y -> tensor<2x4x6xf32> {
  ^bb0(%p: f32):
    conv.yield %p : f32
  }
  // CHECK: %part = conv.elementwise
  %c = conv.convolution %x, %w : !x, !w
  %part = conv.elementwise %c[i, j, k] over (i = 1, j = 4, k = 5) : !y -> tensor<1x4x5xf32> {
  ^bb0(%p: f32):
    conv.yield %p : f32
  }
  // CHECK: %two_places = conv.elementwise
  %d = conv.convolution %x, %w : !x, !w
  %two_places = conv.elementwise %d[i, j, k], %d[i, j, 5 - k] over (i = 1, j = 4, k = 6) : !y, !y -> !y {
  ^bb0(%p: f32, %q: f32):
    conv.yield %q : f32
  }
  // CHECK: %guarded = conv.elementwise
  %e = conv.convolution %x, %w : !x, !w
  %guarded = conv.elementwise %e[i, j, k] over (i = 1, j = 4, k = 6) where [k - 1] : !y -> !y {
  ^bb0(%p: f32):
    conv.yield %p : f32
  }
  // CHECK: %larger = conv.elementwise
  %small = conv.convolution %x, %w : !x, !w
  %larger = conv.elementwise %small[i, j, k] over (i = 1, j = 4, k = 6) : !y -> tensor<1x4x9xf32> {
  ^bb0(%p: f32):
    conv.yield %p : f32
  }
  // CHECK: %halo = conv.elementwise
  %f = conv.convolution %x, %w output_halo [1] : !x, !w
  %halo = conv.elementwise %f[i, j, k] over (i = 1, j = 4, k = 8) : tensor<1x4x8xf32> -> tensor<1x4x8xf32> {
  ^bb0(%p: f32):
    conv.yield %p : f32
  }
  // CHECK: %with_scalar = conv.elementwise
  %g = conv.convolution %x, %w : !x, !w
  %with_scalar = conv.elementwise %g[i, j, k], %s[] over (i = 1, j = 4, k = 6) : !y, f32 -> !y {
  ^bb0(%p: f32, %q: f32):
    conv.yield %q : f32
  }
  // CHECK: %with_part = conv.elementwise
  %h = conv.convolution %x, %w : !x, !w
  %with_part = conv.elementwise %h[i, j, k], %long[j] over (i = 1, j = 4, k = 6) : !y, tensor<9xf32> -> !y {
  ^bb0(%p: f32, %q: f32):
    conv.yield %q : f32
  }
  return %a : !y
}

// CHECK-LABEL: @fits
// CHECK:      %whole = arith.fptosi
// CHECK-NEXT: conv.yield %whole
func.func @fits(%x: tensor<4xf32>) -> tensor<4xi32> {
  %bytes = conv.elementwise %x[i] over (i = 4) : tensor<4xf32> -> tensor<4xi8> {
  ^bb0(%p: f32):
    %low = arith.constant -128.0 : f32
    %high = arith.constant 127.0 : f32
    %above = arith.maxnumf %p, %low : f32
    %clamped = arith.minnumf %above, %high : f32
    %rounded = math.roundeven %clamped : f32
    %whole = arith.fptosi %rounded : f32 to i32
    %byte = arith.trunci %whole : i32 to i8
    conv.yield %byte : i8
  }
  %words = conv.elementwise %bytes[i] over (i = 4) : tensor<4xi8> -> tensor<4xi32> {
  ^bb0(%q: i8):
    %word = arith.extsi %q : i8 to i32
    conv.yield %word : i32
  }
  return %words : tensor<4xi32>
}

// CHECK-LABEL: @wraps
// CHECK:      %byte = arith.trunci
// CHECK-NEXT: %word = arith.extsi %byte
func.func @wraps(%x: tensor<4xf32>) -> tensor<4xi32> {
  %bytes = conv.elementwise %x[i] over (i = 4) : tensor<4xf32> -> tensor<4xi8> {
  ^bb0(%p: f32):
    %low = arith.constant -128.0 : f32
    %high = arith.constant 127.5 : f32
    %above = arith.maxnumf %p, %low : f32
    %clamped = arith.minnumf %above, %high : f32
    %rounded = math.roundeven %clamped : f32
    %whole = arith.fptosi %rounded : f32 to i32
    %byte = arith.trunci %whole : i32 to i8
    conv.yield %byte : i8
  }
  %words = conv.elementwise %bytes[i] over (i = 4) : tensor<4xi8> -> tensor<4xi32> {
  ^bb0(%q: i8):
    %word = arith.extsi %q : i8 to i32
    conv.yield %word : i32
  }
  return %words : tensor<4xi32>
}

// An i1 takes a byte, but does not have a byte's range.
// CHECK-LABEL: @one_bit
// CHECK:      %bit = arith.trunci
// CHECK-NEXT: %word = arith.extsi %bit
func.func @one_bit(%x: tensor<4xf32>) -> tensor<4xi32> {
  %bits = conv.elementwise %x[i] over (i = 4) : tensor<4xf32> -> tensor<4xi1> {
  ^bb0(%p: f32):
    %low = arith.constant 0.0 : f32
    %high = arith.constant 1.0 : f32
    %above = arith.maxnumf %p, %low : f32
    %clamped = arith.minnumf %above, %high : f32
    %whole = arith.fptosi %clamped : f32 to i32
    %bit = arith.trunci %whole : i32 to i1
    conv.yield %bit : i1
  }
  %words = conv.elementwise %bits[i] over (i = 4) : tensor<4xi1> -> tensor<4xi32> {
  ^bb0(%q: i1):
    %word = arith.extsi %q : i1 to i32
    conv.yield %word : i32
  }
  return %words : tensor<4xi32>
}
