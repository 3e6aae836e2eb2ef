// RUN: convopt-opt %s -p conv-isolate-transposes | filecheck %s
// RUN: convopt check %s -p conv-isolate-transposes

func.func @main(%x: tensor<9x4xf32>, %other: tensor<4x9xf32>)
    -> (tensor<4x7xf32>, tensor<4x9xf32>, tensor<4x9xf32>, tensor<4x11xf32>) {
  // CHECK:      conv.reduce %x[h + k, c] over (h = 7, c = 4, k = 3)
  // CHECK-NEXT: conv.window %{{.*}}[h, c] over (c = 4, h = 7)
  %pool = conv.reduce %x[h + k, c] over (c = 4, h = 7, k = 3) kind max : tensor<9x4xf32> -> tensor<4x7xf32>
  // The other operand is in the order of the result.
  // CHECK-NEXT: %[[COPY:.*]] = conv.window %x[h, c] over (c = 4, h = 9)
  // CHECK-NEXT: conv.elementwise %[[COPY]][c, h], %other[c, h] over (c = 4, h = 9)
  %difference = conv.elementwise %x[h, c], %other[c, h] over (c = 4, h = 9)
      : tensor<9x4xf32>, tensor<4x9xf32> -> tensor<4x9xf32> {
  ^bb0(%a: f32, %b: f32):
    %d = arith.subf %a, %b : f32
    conv.yield %d : f32
  }
  // A plain copy stays, but one that also pads is split.
  // CHECK:      %copy = conv.window %x[h, c] over (c = 4, h = 9)
  // CHECK-NEXT: conv.window %x[h - 1, c] over (h = 11, c = 4)
  // CHECK-NEXT: conv.window %{{.*}}[h, c] over (c = 4, h = 11)
  %copy = conv.window %x[h, c] over (c = 4, h = 9) : tensor<9x4xf32> -> tensor<4x9xf32>
  %padded = conv.window %x[h - 1, c] over (c = 4, h = 11) : tensor<9x4xf32> -> tensor<4x11xf32>
  return %pool, %difference, %copy, %padded
      : tensor<4x7xf32>, tensor<4x9xf32>, tensor<4x9xf32>, tensor<4x11xf32>
}
