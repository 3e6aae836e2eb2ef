// RUN: convopt-opt %s --split-input-file --verify-diagnostics --conv-select-algorithm=algorithm=winograd

%a = affine.max affine_map<() -> ()>() // expected-error {{needs a result}}

// -----

%a = affine.max affine_map<() -> ()>()
// expected-error@-1 {{needs a result}}

// -----

%a = affine.max affine_map<() -> ()>()
// expected-error-re @above {{'affine.{{m[a-z]{2}}}': its {{.*}} result}}

// -----

func.func @error_with_note(%x: tensor<1x1x8x8xi8>, %w: tensor<1x1x1x1xi8>) {
  // expected-error @below {{winograd cannot compute this convolution}}
  // expected-note @below {{or auto can}}
  %y = conv.convolution %x, %w : tensor<1x1x8x8xi8>, tensor<1x1x1x1xi8>
  return
}

// -----

func.func @remark(%x: tensor<1x1x8x8xi8>, %w: tensor<1x1x1x1xi8>, %f: tensor<1x1x8x8xf32>, %g: tensor<1x1x3x3xf32>) {
  // expected-remark @+1 {{winograd cannot compute this convolution}}
  %y = conv.convolution %x, %w : tensor<1x1x8x8xi8>, tensor<1x1x1x1xi8>
  %z = conv.convolution %f, %g : tensor<1x1x8x8xf32>, tensor<1x1x3x3xf32>
  return
}
