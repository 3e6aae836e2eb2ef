// The backward pass of y = relu(convolution(x, w) + b + x). Returns the gradients of x, w and b.
!map = tensor<4x16x14x14xf32>
!filter = tensor<16x16x3x3xf32>

func.func @main(%x: !map, %w: !filter, %y: !map, %dy: !map) -> (!map, !filter, tensor<16xf32>) {
  %dsum = conv.activation_gradient %dy, %y activation(relu) : !map, !map -> !map
  %db = conv.bias_gradient %dsum : !map -> tensor<16xf32>
  %dw = conv.filter_gradient %dsum, %x pads [1, 1, 1, 1] : !map, !map -> !filter
  %through = conv.input_gradient %dsum, %w pads [1, 1, 1, 1] : !map, !filter -> !map
  // x is also the residual, whose gradient is that of the sum. This add becomes an epilogue.
  %dx = conv.elementwise %through[n, c, h, w], %dsum[n, c, h, w]
      over (n = 4, c = 16, h = 14, w = 14) : !map, !map -> !map {
  ^bb0(%a: f32, %b: f32):
    %total = arith.addf %a, %b : f32
    conv.yield %total : f32
  }
  return %dx, %dw, %db : !map, !filter, tensor<16xf32>
}
