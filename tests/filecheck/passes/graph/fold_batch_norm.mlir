// RUN: convopt-opt %s -p conv-fold-batch-norm | filecheck %s

!image = tensor<1x1x4xf32>
!filter = tensor<2x1x1xf32>
!vector = tensor<2xf32>
!result = tensor<1x2x4xf32>

// The filter [1, 2] and the bias [3, 4] are scaled by [2, 4]; the bias is then shifted by [3, 4].
// CHECK-LABEL: func.func @scale_and_shift
// CHECK-NEXT: %w = arith.constant dense<{{\[+}}2.000000e+00]], {{\[+}}8.000000e+00]]]>
// CHECK-NEXT: %bias = arith.constant dense<[9.000000e+00, 2.000000e+01]>
// CHECK-NEXT: %a = conv.convolution %x, %w {{.*}} {conv.layer = "first"} {{.*}} epilogue(%bias[c]
// CHECK-NOT: conv.elementwise
// CHECK: return %a
func.func @scale_and_shift(%x: !image) -> !result {
  %w = arith.constant dense<[[[1.0]], [[2.0]]]> : !filter
  %b = arith.constant dense<[3.0, 4.0]> : !vector
  %s = arith.constant dense<[2.0, 4.0]> : !vector
  %a = conv.convolution %x, %w bias(%b : !vector) {conv.layer = "first"} : !image, !filter
  %y = conv.elementwise %a[n, c, w], %s[c], %b[c] over (n = 1, c = 2, w = 4) : !result, !vector, !vector -> !result {
  ^bb0(%v: f32, %scale: f32, %shift: f32):
    %r = math.fma %scale, %v, %shift : f32
    conv.yield %r : f32
  }
  return %y : !result
}

// (v - mean) / sqrt(variance) in one op, and a negation ahead of the ReLU in the next.
// CHECK-LABEL: func.func @textbook_form_channels_last
// CHECK-NEXT: %w = arith.constant dense<{{\[+}}-5.000000e-01, -2.500000e-01]]]>
// CHECK-NEXT: %bias = arith.constant dense<[2.000000e+00, 4.000000e+00]>
// CHECK-NEXT: %a = conv.convolution
// CHECK: conv.elementwise %a[i, j, k] over
// CHECK-NEXT: ^bb0
// CHECK-NEXT: arith.constant 0.0
// CHECK-NEXT: arith.maximumf
func.func @textbook_form_channels_last(%x: tensor<1x4x1xf32>) -> tensor<1x4x2xf32> {
  %w = arith.constant dense<1.0> : tensor<1x1x2xf32>
  %m = arith.constant dense<[[4.0, 16.0]]> : tensor<1x2xf32>
  %a = conv.convolution %x, %w layout(nwc, wcf) : tensor<1x4x1xf32>, tensor<1x1x2xf32>
  %n = conv.elementwise %a[0, j, k], %m[i, k], %m[0, k] over (i = 1, j = 4, k = 2) : tensor<1x4x2xf32>, tensor<1x2xf32>, tensor<1x2xf32> -> tensor<1x4x2xf32> {
  ^bb0(%v: f32, %mean: f32, %variance: f32):
    %centered = arith.subf %v, %mean : f32
    %deviation = math.sqrt %variance : f32
    %r = arith.divf %centered, %deviation : f32
    conv.yield %r : f32
  }
  %y = conv.elementwise %n[i, j, k] over (i = 1, j = 4, k = 2) : tensor<1x4x2xf32> -> tensor<1x4x2xf32> {
  ^bb0(%v: f32):
    %negated = arith.negf %v : f32
    %zero = arith.constant 0.0 : f32
    %r = arith.maximumf %negated, %zero : f32
    conv.yield %r : f32
  }
  return %y : tensor<1x4x2xf32>
}

// CHECK-LABEL: func.func @shared_filter
// CHECK-NEXT: %w = arith.constant dense<3.000000e+00>
// CHECK-NEXT: %b = conv.convolution %x, %w layout
// CHECK-NEXT: [[COPY:%.*]] = arith.constant dense<6.000000e+00>
// CHECK: %a = conv.convolution %x, [[COPY]]
func.func @shared_filter(%x: !image) -> (!result, !result) {
  %w = arith.constant dense<3.0> : !filter
  %a = conv.convolution %x, %w : !image, !filter
  %b = conv.convolution %x, %w : !image, !filter
  %y = conv.elementwise %a[n, c, w] over (n = 1, c = 2, w = 4) : !result -> !result {
  ^bb0(%v: f32):
    %r = arith.addf %v, %v : f32
    conv.yield %r : f32
  }
  return %y, %b : !result, !result
}

// The short filter and twice the input go into the middle tap.
// CHECK-LABEL: func.func @branches
// CHECK-NEXT: %w = arith.constant dense<{{.*}}1.000000e+00, 1.400000e+01, 3.000000e+00
// CHECK-NEXT: %bias
// CHECK-NEXT: %a = conv.convolution %x, %w layout(ncw, fcw) pads [1, 1]
// CHECK-NOT: conv.convolution
// CHECK: return %a
func.func @branches(%x: !image) -> !image {
  %w = arith.constant dense<[[[1.0, 2.0, 3.0]]]> : tensor<1x1x3xf32>
  %v = arith.constant dense<10.0> : tensor<1x1x1xf32>
  %a = conv.convolution %x, %w pads [1, 1] : !image, tensor<1x1x3xf32>
  %b = conv.convolution %x, %v : !image, tensor<1x1x1xf32>
  %twice = conv.elementwise %x[n, c, w] over (n = 1, c = 1, w = 4) : !image -> !image {
  ^bb0(%p: f32):
    %r = arith.addf %p, %p : f32
    conv.yield %r : f32
  }
  %y = conv.elementwise %a[n, c, w], %b[n, c, w], %twice[n, c, w] over (n = 1, c = 1, w = 4) : !image, !image, !image -> !image {
  ^bb0(%p: f32, %q: f32, %t: f32):
    %s = arith.addf %p, %q : f32
    %r = arith.addf %s, %t : f32
    conv.yield %r : f32
  }
  return %y : !image
}

// CHECK-LABEL: func.func @left_alone
// CHECK-NOT: %bias
// CHECK: return
func.func @left_alone(%x: !image, %given: !filter) -> !result {
  %w = arith.constant dense<3.0> : !filter
  %s = arith.constant dense<[2.0, 0.0]> : !vector

  %used_twice = conv.convolution %x, %w : !image, !filter
  %a = conv.elementwise %used_twice[n, c, w] over (n = 1, c = 2, w = 4) : !result -> !result {
  ^bb0(%v: f32):
    %r = arith.negf %v : f32
    conv.yield %r : f32
  }
  %activated = conv.convolution %x, %w activation(relu) : !image, !filter
  %b = conv.elementwise %activated[n, c, w] over (n = 1, c = 2, w = 4) : !result -> !result {
  ^bb0(%v: f32):
    %r = arith.negf %v : f32
    conv.yield %r : f32
  }
  %run_time_filter = conv.convolution %x, %given : !image, !filter
  %c = conv.elementwise %run_time_filter[n, c, w] over (n = 1, c = 2, w = 4) : !result -> !result {
  ^bb0(%v: f32):
    %r = arith.negf %v : f32
    conv.yield %r : f32
  }
  %per_column = conv.convolution %x, %w : !image, !filter
  %d = conv.elementwise %per_column[n, c, w], %s[w mod 2] over (n = 1, c = 2, w = 4) : !result, !vector -> !result {
  ^bb0(%v: f32, %scale: f32):
    %r = arith.mulf %v, %scale : f32
    conv.yield %r : f32
  }
  %divided_by_zero = conv.convolution %x, %w : !image, !filter
  %e = conv.elementwise %divided_by_zero[n, c, w], %s[c] over (n = 1, c = 2, w = 4) : !result, !vector -> !result {
  ^bb0(%v: f32, %scale: f32):
    %r = arith.divf %v, %scale : f32
    conv.yield %r : f32
  }
  %needed_unscaled = conv.convolution %x, %w : !image, !filter
  %f = conv.elementwise %needed_unscaled[n, c, w] over (n = 1, c = 2, w = 4) : !result -> !result {
  ^bb0(%v: f32):
    %negated = arith.negf %v : f32
    %r = arith.maximumf %v, %negated : f32
    conv.yield %r : f32
  }
  %mirrored = conv.convolution %x, %w : !image, !filter
  %g = conv.elementwise %mirrored[n, c, 3 - w] over (n = 1, c = 2, w = 4) : !result -> !result {
  ^bb0(%v: f32):
    %r = arith.negf %v : f32
    conv.yield %r : f32
  }
  return %used_twice : !result
}
