// RUN: convopt-opt %s -p conv-pad-in-producer | filecheck %s

// CHECK-LABEL: func.func @grouped
// CHECK-NEXT: %a = conv.convolution %x, %w layout(ncw, fcw) output_halo [1] {conv.layer = "expand"} {{.*}} -> tensor<1x4x8xf32>
// CHECK-NEXT: %b = conv.convolution %a, %d layout(ncw, fcw) groups 2 : {{.*}} -> tensor<1x4x6xf32>
// CHECK-NEXT: return %b
func.func @grouped(%x: tensor<1x4x6xf32>, %w: tensor<4x4x1xf32>, %d: tensor<4x2x3xf32>) -> tensor<1x4x6xf32> {
  %a = conv.convolution %x, %w {conv.layer = "expand"} : tensor<1x4x6xf32>, tensor<4x4x1xf32>
  %b = conv.convolution %a, %d pads [1, 1] groups 2 : tensor<1x4x6xf32>, tensor<4x2x3xf32>
  return %b : tensor<1x4x6xf32>
}

// The one in the middle loses its padding and gains a halo.
// CHECK-LABEL: func.func @two_in_a_row
// CHECK-NEXT: %a = conv.convolution %x, %d {{.*}}pads [1, 1] {{.*}}output_halo [1]
// CHECK-NEXT: %b = conv.convolution %a, %d layout(ncw, fcw) output_halo [2] groups 2
// CHECK-NEXT: %c = conv.convolution %b, %d layout(ncw, fcw) groups 2 :
func.func @two_in_a_row(%x: tensor<1x4x6xf32>, %d: tensor<4x2x3xf32>) -> tensor<1x4x8xf32> {
  %a = conv.convolution %x, %d pads [1, 1] groups 2 : tensor<1x4x6xf32>, tensor<4x2x3xf32>
  %b = conv.convolution %a, %d pads [1, 1] groups 2 : tensor<1x4x6xf32>, tensor<4x2x3xf32>
  %c = conv.convolution %b, %d pads [2, 2] groups 2 : tensor<1x4x6xf32>, tensor<4x2x3xf32>
  return %c : tensor<1x4x8xf32>
}

// CHECK-LABEL: func.func @left_alone
// CHECK-NOT: halo
// CHECK: return
func.func @left_alone(%x: tensor<1x4x6xf32>, %w: tensor<4x4x1xf32>, %d: tensor<4x2x3xf32>, %e: tensor<4x1x3xf32>) -> tensor<1x4x6xf32> {
  %a = conv.convolution %x, %w : tensor<1x4x6xf32>, tensor<4x4x1xf32>
  %lopsided = conv.convolution %a, %d pads [2, 0] groups 2 : tensor<1x4x6xf32>, tensor<4x2x3xf32>
  %not_zero = conv.convolution %lopsided, %d pads [1, 1] pad_value(1.0 : f32) groups 2 : tensor<1x4x6xf32>, tensor<4x2x3xf32>
  %input_is_returned = conv.convolution %not_zero, %d pads [1, 1] groups 2 : tensor<1x4x6xf32>, tensor<4x2x3xf32>
  %one_group = conv.convolution %input_is_returned, %w pads [1, 1] : tensor<1x4x6xf32>, tensor<4x4x1xf32>
  %depthwise = conv.convolution %one_group, %e pads [1, 1] groups 4 : tensor<1x4x8xf32>, tensor<4x1x3xf32>
  return %not_zero : tensor<1x4x6xf32>
}
