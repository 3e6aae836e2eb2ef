// RUN: convopt-opt %s | convopt-opt | filecheck %s
// RUN: convopt-opt %s --mlir-print-op-generic | convopt-opt | filecheck %s

// CHECK-LABEL: @defaults
// CHECK-NEXT: %y = conv.convolution %x, %w layout(nchw, fchw) : tensor<1x3x8x8xf32>, tensor<4x3x3x3xf32> -> tensor<1x4x6x6xf32>{{$}}
func.func @defaults(%x: tensor<1x3x8x8xf32>, %w: tensor<4x3x3x3xf32>) {
  %y = conv.convolution %x, %w : tensor<1x3x8x8xf32>, tensor<4x3x3x3xf32>
  return
}

// CHECK-LABEL: @every_clause
// CHECK-NEXT: conv.convolution %x, %w layout(nwc, wcf, ncw) strides [2] dilations [3] pads [1, 4] groups 2 pad_value(-1.500000e+00 : f32) accumulator(f64) {conv.layer = "first"} : tensor<2x9x6xf32>, tensor<2x3x4xf32> -> tensor<2x4x6xf32> epilogue {
// CHECK: arith.truncf %sum : f64 to f32
func.func @every_clause(%x: tensor<2x9x6xf32>, %w: tensor<2x3x4xf32>) {
  %y = conv.convolution %x, %w groups 2 layout(nwc, wcf, ncw) strides [2] dilations [3] pads [1, 4]
      pad_value(-1.5 : f32) accumulator(f64) {conv.layer = "first"}
      : tensor<2x9x6xf32>, tensor<2x3x4xf32>
  return
}

// CHECK-LABEL: @integers_in_three_dimensions
// CHECK-NEXT: layout(ncdhw, fcdhw) pad_value(-3 : i8) : tensor<1x2x3x4x5xi8>, tensor<7x2x1x2x3xi8> -> tensor<1x7x3x3x3xi32>{{$}}
func.func @integers_in_three_dimensions(%x: tensor<1x2x3x4x5xi8>, %w: tensor<7x2x1x2x3xi8>) {
  %y = conv.convolution %x, %w pad_value(-3 : i8) : tensor<1x2x3x4x5xi8>, tensor<7x2x1x2x3xi8>
  return
}

// CHECK-LABEL: @blocked_with_halos
// CHECK-NEXT: layout(nchw8c, fchw) input_halo [1, 1] output_halo [2, 0] : {{.*}} -> tensor<1x2x8x4x8xf32>
func.func @blocked_with_halos(%x: tensor<1x1x8x8x8xf32>, %w: tensor<9x5x3x3xf32>) {
  %y = conv.convolution %x, %w layout(nchw8c, fchw) input_halo [1, 1] output_halo [2, 0]
      : tensor<1x1x8x8x8xf32>, tensor<9x5x3x3xf32>
  return
}

// CHECK-LABEL: @bias_and_activation
// CHECK-NEXT: -> tensor<1x4x6xf32> epilogue(%b[c] : tensor<4xf32>) {
// CHECK-NEXT: ^bb0(%sum: f32, %0: f32):
// CHECK-NEXT:   %1 = arith.addf %sum, %0 : f32
// CHECK-NEXT:   %2 = arith.constant 0.000000e+00 : f32
// CHECK-NEXT:   %3 = arith.maximumf %1, %2 : f32
// CHECK-NEXT:   %4 = arith.constant 6.000000e+00 : f32
// CHECK-NEXT:   %5 = arith.minimumf %3, %4 : f32
// CHECK-NEXT:   conv.yield %5 : f32
func.func @bias_and_activation(%x: tensor<1x3x8xf32>, %w: tensor<4x3x3xf32>, %b: tensor<4xf32>) {
  %y = conv.convolution %x, %w bias(%b : tensor<4xf32>) activation(relu6)
      : tensor<1x3x8xf32>, tensor<4x3x3xf32>
  return
}

// CHECK-LABEL: @epilogue
// CHECK-NEXT: -> tensor<1x4x6xi1> epilogue(%skip[w, c floordiv 2] : tensor<6x2xf32>) {
func.func @epilogue(%x: tensor<1x3x8xf32>, %w: tensor<4x3x3xf32>, %skip: tensor<6x2xf32>) {
  %y = conv.convolution %x, %w : tensor<1x3x8xf32>, tensor<4x3x3xf32>
      epilogue(%skip[w, c floordiv 2] : tensor<6x2xf32>) {
  ^bb0(%sum: f32, %other: f32):
    %less = arith.cmpf olt, %sum, %other : f32
    conv.yield %less : i1
  }
  return
}
