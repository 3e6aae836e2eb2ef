// RUN: convopt-opt %s -p conv-separate-pools | filecheck %s
// RUN: convopt check %s -p conv-separate-pools

func.func @main(%x: tensor<72x72xf32>, %line: tensor<99xf32>)
    -> (tensor<64x64xf32>, tensor<36x36xf32>, tensor<90xf32>, tensor<75xf32>, tensor<87xf32>) {
  // One axis after the other, and each in three runs of three.
  // CHECK:      conv.reduce %x[h + i, w] over (h = 70, w = 72, i = 3) kind max
  // CHECK-NEXT: [h + i * 3, w] over (h = 64, w = 72, i = 3) kind max
  // CHECK-NEXT: [h, w + j] over (h = 64, w = 70, j = 3) kind max
  // CHECK-NEXT: [h, w + j * 3] over (h = 64, w = 64, j = 3) kind max
  %wide = conv.reduce %x[h + i, w + j] over (h = 64, w = 64, i = 9, j = 9) kind max
      : tensor<72x72xf32> -> tensor<64x64xf32>
  // Windows that do not overlap share nothing.
  // CHECK-NEXT: over (h = 36, w = 36, i = 2, j = 2) kind max
  %apart = conv.reduce %x[h * 2 + i, w * 2 + j] over (h = 36, w = 36, i = 2, j = 2) kind max
      : tensor<72x72xf32> -> tensor<36x36xf32>
  // The runs of a minimum may overlap.
  // CHECK-NEXT: %line[o + k] over (o = 96, k = 4) kind min
  // CHECK-NEXT: [o + k * 3] over (o = 90, k = 3) kind min
  %least = conv.reduce %line[o + k] over (o = 90, k = 10) kind min : tensor<99xf32> -> tensor<90xf32>
  // Those of a sum must not.
  // CHECK-NEXT: %line[o + k] over (o = 95, k = 5) kind add
  // CHECK-NEXT: [o + k * 5] over (o = 75, k = 5) kind add
  %square = conv.reduce %line[o + k] over (o = 75, k = 25) kind add : tensor<99xf32> -> tensor<75xf32>
  // CHECK-NEXT: %line[o + k] over (o = 87, k = 13) kind add
  %prime = conv.reduce %line[o + k] over (o = 87, k = 13) kind add : tensor<99xf32> -> tensor<87xf32>
  return %wide, %apart, %least, %square, %prime
      : tensor<64x64xf32>, tensor<36x36xf32>, tensor<90xf32>, tensor<75xf32>, tensor<87xf32>
}

// A reduction with scalar code stays whole.
// CHECK-LABEL: @products
// CHECK-NEXT: over (o = 75, k = 25) kind add
func.func private @products(%line: tensor<99xf32>) -> tensor<75xf32> {
  %y = conv.reduce %line[o + k], %line[k] over (o = 75, k = 25) kind add
      : tensor<99xf32>, tensor<99xf32> -> tensor<75xf32> {
  ^bb0(%a: f32, %b: f32):
    %product = arith.mulf %a, %b : f32
    conv.yield %product : f32
  }
  return %y : tensor<75xf32>
}
