// RUN: convopt-opt %s -p conv-fold-padding | filecheck %s

// CHECK-LABEL: func.func @adds_to_the_pads
// CHECK-NEXT: conv.convolution %x, %w layout(nchw, fchw) pads [2, 1, 1, 3] {conv.layer = "first"}
// CHECK: arith.maximumf
func.func @adds_to_the_pads(%x: tensor<1x2x4x4xf32>, %w: tensor<3x2x3x3xf32>) -> tensor<1x3x5x6xf32> {
  %p = conv.window %x[n, c, h - 1, w] over (n = 1, c = 2, h = 5, w = 6) : tensor<1x2x4x4xf32> -> tensor<1x2x5x6xf32>
  %y = conv.convolution %p, %w pads [1, 1, 1, 1] activation(relu) {conv.layer = "first"} : tensor<1x2x5x6xf32>, tensor<3x2x3x3xf32>
  return %y : tensor<1x3x5x6xf32>
}

// A convolution with no padding of its own takes any value, here from two windows in a row.
// CHECK-LABEL: func.func @takes_the_fill
// CHECK-NEXT: conv.convolution %x, %w layout(nwc, fwc) pads [1, 2] pad_value(2.0
func.func @takes_the_fill(%x: tensor<1x4x2xf32>, %w: tensor<3x3x2xf32>) -> tensor<1x5x3xf32> {
  %p = conv.window %x[0, w - 1, c] over (n = 1, w = 5, c = 2) fill (2.0 : f32) : tensor<1x4x2xf32> -> tensor<1x5x2xf32>
  %q = conv.window %p[n, w, c] over (n = 1, w = 7, c = 2) fill (2.0 : f32) : tensor<1x5x2xf32> -> tensor<1x7x2xf32>
  %y = conv.convolution %q, %w layout(nwc, fwc) : tensor<1x7x2xf32>, tensor<3x3x2xf32>
  return %y : tensor<1x5x3xf32>
}

// CHECK-LABEL: func.func @window_has_another_use
// CHECK-NEXT: %p = conv.window
// CHECK-NEXT: conv.convolution %x, %w layout(ncw, fcw) pads [1, 1]
func.func @window_has_another_use(%x: tensor<1x2x4xf32>, %w: tensor<3x2x3xf32>) -> (tensor<1x3x4xf32>, tensor<1x2x6xf32>) {
  %p = conv.window %x[n, c, w - 1] over (n = 1, c = 2, w = 6) : tensor<1x2x4xf32> -> tensor<1x2x6xf32>
  %y = conv.convolution %p, %w : tensor<1x2x6xf32>, tensor<3x2x3xf32>
  return %y, %p : tensor<1x3x4xf32>, tensor<1x2x6xf32>
}

// CHECK-LABEL: func.func @left_alone
// CHECK: conv.convolution %other_value,
// CHECK: conv.convolution %channels,
// CHECK: conv.convolution %cropped,
// CHECK: conv.convolution %reversed,
func.func @left_alone(%x: tensor<1x2x4xf32>, %w: tensor<3x2x3xf32>, %v: tensor<3x3x3xf32>) {
  %other_value = conv.window %x[n, c, w - 1] over (n = 1, c = 2, w = 6) fill (1.0 : f32) : tensor<1x2x4xf32> -> tensor<1x2x6xf32>
  %a = conv.convolution %other_value, %w pads [1, 0] : tensor<1x2x6xf32>, tensor<3x2x3xf32>
  %channels = conv.window %x[n, c, w] over (n = 1, c = 3, w = 4) : tensor<1x2x4xf32> -> tensor<1x3x4xf32>
  %b = conv.convolution %channels, %v : tensor<1x3x4xf32>, tensor<3x3x3xf32>
  %cropped = conv.window %x[n, c, w - 1] over (n = 1, c = 2, w = 4) : tensor<1x2x4xf32> -> tensor<1x2x4xf32>
  %c = conv.convolution %cropped, %w : tensor<1x2x4xf32>, tensor<3x2x3xf32>
  %reversed = conv.window %x[n, c, 4 - w] over (n = 1, c = 2, w = 6) : tensor<1x2x4xf32> -> tensor<1x2x6xf32>
  %d = conv.convolution %reversed, %w : tensor<1x2x6xf32>, tensor<3x2x3xf32>
  return
}

// The outer taps of the first layer meet only zeros. Those of the others meet ones, or the input.
// CHECK-LABEL: func.func @idle_taps
// CHECK: %[[W:.*]] = arith.constant dense<2.{{0*}}e+00> : tensor<1x1x1xf32>
// CHECK-NEXT: conv.convolution %x, %[[W]] layout(ncw, fcw) dilations [4] :
// CHECK-NEXT: conv.convolution %x, %{{.*}} pads [4, 4] pad_value
// CHECK-NEXT: conv.convolution %x, %{{.*}} pads [3, 3]
func.func @idle_taps(%x: tensor<1x1x4xf32>) {
  %w = arith.constant dense<[[[1.0, 2.0, 3.0]]]> : tensor<1x1x3xf32>
  %a = conv.convolution %x, %w dilations [4] pads [4, 4] : tensor<1x1x4xf32>, tensor<1x1x3xf32>
  %b = conv.convolution %x, %w dilations [4] pads [4, 4] pad_value(1.0 : f32) : tensor<1x1x4xf32>, tensor<1x1x3xf32>
  %c = conv.convolution %x, %w dilations [3] pads [3, 3] : tensor<1x1x4xf32>, tensor<1x1x3xf32>
  return
}
