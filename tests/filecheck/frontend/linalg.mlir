// RUN: convopt-opt %s --convert-linalg-to-conv | filecheck %s

!image = tensor<1x6x6x2xf32>
!filter = tensor<3x3x2x4xf32>
!result = tensor<1x4x4x4xf32>

// The pad and the zero fill vanish into the convolution.
// CHECK-LABEL: @padded
// CHECK-NEXT: %y = conv.convolution %x, %w layout(nhwc, hwcf) strides [2, 1] dilations [1, 2] pads [1, 0, 2, 2] pad_value(1.000000e+00 : f32) : tensor<1x6x6x2xf32>, tensor<3x3x2x4xf32> -> tensor<1x4x4x4xf32>{{$}}
// CHECK-NEXT: func.return %y
func.func @padded(%x: !image, %w: !filter) -> !result {
  %zero = arith.constant 0.0 : f32
  %padded = tensor.pad %x low[0, 1, 0, 0] high[0, 2, 2, 0] {
  ^bb0(%n: index, %h: index, %v: index, %c: index):
    %one = arith.constant 1.0 : f32
    tensor.yield %one : f32
  } : !image to tensor<1x9x8x2xf32>
  %empty = tensor.empty() : !result
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !result) -> !result
  %y = linalg.conv_2d_nhwc_hwcf {strides = dense<[2, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
      ins(%padded, %w : tensor<1x9x8x2xf32>, !filter) outs(%zeros : !result) -> !result
  return %y : !result
}

// Any other initial value is added in the epilogue, from before its broadcast.
// CHECK-LABEL: @bias
// CHECK-NEXT: conv.convolution %x, %w {{.*}} epilogue(%b[c] : tensor<4xf32>) {
// CHECK-NEXT: ^bb0(%sum: f32, %0: f32):
// CHECK-NEXT:   arith.addf %sum, %0
func.func @bias(%x: !image, %w: !filter, %b: tensor<4xf32>) -> !result {
  %empty = tensor.empty() : !result
  %bias = linalg.broadcast ins(%b : tensor<4xf32>) outs(%empty : !result) dimensions = [0, 1, 2]
  %y = linalg.conv_2d_nhwc_hwcf ins(%x, %w : !image, !filter) outs(%bias : !result) -> !result
  return %y : !result
}

// CHECK-LABEL: @depthwise_with_multiplier
// CHECK-NEXT: %0 = conv.window %w[h, w, f floordiv 4, f mod 4] over (h = 3, w = 3, c = 1, f = 8)
// CHECK-NEXT: %1 = conv.convolution %x, %0 layout(nhwc, hwcf) groups 2 :
// CHECK-NEXT: %y = conv.window %1[n, oh, ow, c * 4 + m] over (n = 1, oh = 4, ow = 4, c = 2, m = 4)
func.func @depthwise_with_multiplier(%x: !image, %w: !filter) -> tensor<1x4x4x2x4xf32> {
  %zeros = arith.constant dense<0.0> : tensor<1x4x4x2x4xf32>
  %y = linalg.depthwise_conv_2d_nhwc_hwcm ins(%x, %w : !image, !filter)
      outs(%zeros : tensor<1x4x4x2x4xf32>) -> tensor<1x4x4x2x4xf32>
  return %y : tensor<1x4x4x2x4xf32>
}

// A generic is a convolution if its subscripts are, whichever operand comes first.
// CHECK-LABEL: @generic_convolution
// CHECK-NEXT: conv.convolution %x, %w layout(cwn, wfc, wnc) strides [2] :
func.func @generic_convolution(%x: tensor<2x7x5xf32>, %w: tensor<3x4x2xf32>) -> tensor<3x5x4xf32> {
  %zeros = arith.constant dense<0.0> : tensor<3x5x4xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(n, f, o, c, k) -> (k, f, c)>, affine_map<(n, f, o, c, k) -> (c, k + 2 * o, n)>,
                       affine_map<(n, f, o, c, k) -> (o, n, f)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction", "reduction"]}
      ins(%w, %x : tensor<3x4x2xf32>, tensor<2x7x5xf32>) outs(%zeros : tensor<3x5x4xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %product = arith.mulf %a, %b : f32
    %sum = arith.addf %product, %out : f32
    linalg.yield %sum : f32
  } -> tensor<3x5x4xf32>
  return %y : tensor<3x5x4xf32>
}

// CHECK-LABEL: @pooling
// CHECK-NEXT: %y = conv.reduce %x[n, oh + kh, ow + kw, c] over (n = 1, oh = 5, ow = 4, c = 2, kh = 2, kw = 3) kind max
// CHECK-NEXT: func.return %y
func.func @pooling(%x: !image) -> tensor<1x5x4x2xf32> {
  %window = tensor.empty() : tensor<2x3xf32>
  %lowest = arith.constant dense<0xFF800000> : tensor<1x5x4x2xf32>
  %y = linalg.pooling_nhwc_max ins(%x, %window : !image, tensor<2x3xf32>)
      outs(%lowest : tensor<1x5x4x2xf32>) -> tensor<1x5x4x2xf32>
  return %y : tensor<1x5x4x2xf32>
}

// CHECK-LABEL: @matmul
// CHECK-NEXT: %0 = conv.contract %a[m, k], %b[k, n] over (m = 2, n = 4, k = 3) : tensor<2x3xi8>, tensor<3x4xi8> -> tensor<2x4xi32>
// CHECK-NEXT: %y = conv.elementwise %c[m, n], %0[m, n] over (m = 2, n = 4)
// CHECK: arith.addi
func.func @matmul(%a: tensor<2x3xi8>, %b: tensor<3x4xi8>, %c: tensor<2x4xi32>) -> tensor<2x4xi32> {
  %y = linalg.matmul ins(%a, %b : tensor<2x3xi8>, tensor<3x4xi8>) outs(%c : tensor<2x4xi32>) -> tensor<2x4xi32>
  return %y : tensor<2x4xi32>
}

// Constants move into the body, and other scalars become operands. Unread operands go.
// CHECK-LABEL: @captures
// CHECK-NEXT: conv.elementwise %scale[], %x[d0] over (d0 = 4) : f32, tensor<4xf32> -> tensor<4xf32> {
// CHECK: arith.constant 2.000000e+00 : f32
func.func @captures(%x: tensor<4xf32>, %unread: tensor<4xf32>, %scale: f32) -> tensor<4xf32> {
  %two = arith.constant 2.0 : f32
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%unread : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %out: f32):
    %p = arith.mulf %scale, %two : f32
    %q = arith.addf %p, %out : f32
    linalg.yield %q : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @moves
// CHECK-NEXT: %flat = conv.window %x[d0 floordiv 3, d0 mod 3] over (d0 = 6)
// CHECK-NEXT: %both = conv.concat %flat, %flat along 0
// CHECK-NEXT: func.return %both
func.func @moves(%x: tensor<2x3xf32>) -> tensor<12xf32> {
  %same = tensor.cast %x : tensor<2x3xf32> to tensor<2x3xf32>
  %copy = linalg.copy ins(%same : tensor<2x3xf32>) outs(%x : tensor<2x3xf32>) -> tensor<2x3xf32>
  %flat = tensor.collapse_shape %copy [[0, 1]] : tensor<2x3xf32> into tensor<6xf32>
  %both = tensor.concat dim(0) %flat, %flat : (tensor<6xf32>, tensor<6xf32>) -> tensor<12xf32>
  return %both : tensor<12xf32>
}
