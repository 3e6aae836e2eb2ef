// RUN: convopt-opt %s --split-input-file --verify-diagnostics --convert-linalg-to-conv

func.func @f(%x: tensor<1x2x2x1xi8>, %zero: i32, %out: tensor<1x1x1x1xi32>) {
  // expected-error @+1 {{cannot convert 'linalg.conv_2d_nhwc_fhwc_q': zero points are not supported; subtract them in a linalg.generic, and use linalg.conv_2d_nhwc_fhwc}}
  %y = linalg.conv_2d_nhwc_fhwc_q ins(%x, %x, %zero, %zero : tensor<1x2x2x1xi8>, tensor<1x2x2x1xi8>, i32, i32)
      outs(%out : tensor<1x1x1x1xi32>) -> tensor<1x1x1x1xi32>
  return
}

// -----

func.func @f(%A: memref<8xf32>, %n: index) {
  // expected-error @+1 {{it works on memrefs}}
  linalg.copy ins(%A : memref<8xf32>) outs(%A : memref<8xf32>)
  return
}

// -----

func.func @f(%x: tensor<?xf32>) {
  // expected-error @+1 {{tensor<?xf32> needs a static shape}}
  %y = linalg.exp ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<4xbf16>) {
  // expected-error @+1 {{bf16 is not a supported element type}}
  %y = linalg.exp ins(%x : tensor<4xbf16>) outs(%x : tensor<4xbf16>) -> tensor<4xbf16>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{it has no tensor result}}
  linalg.exp ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>)
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{its outs, its results and what it yields do not match}}
  %y = linalg.exp ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{it writes to [-d0 + 3]}}
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (3 - i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %out: f32):
    linalg.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %n: index) {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%x : tensor<4xf32>) {
  ^bb0(%out: f32):
    // expected-error @+1 {{its body holds 'tensor.extract', which is not scalar arith or math code}}
    %a = tensor.extract %x[%n] : tensor<4xf32>
    linalg.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %s: f32) {
  // expected-error @+1 {{its body must yield an arith.constant}}
  %y = tensor.pad %x low[1] high[1] {
  ^bb0(%i: index):
    tensor.yield %s : f32
  } : tensor<4xf32> to tensor<6xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %s: f32) {
  // expected-error @+1 {{the pads give 6, not tensor<7xf32>}}
  %y = tensor.pad %x low[1] high[1] {
  ^bb0(%i: index):
    tensor.yield %s : f32
  } : tensor<4xf32> to tensor<7xf32>
  return
}

// -----

func.func @f(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{differ in their number of elements}}
  %y = tensor.collapse_shape %x [[0, 1]] : tensor<2x2xf32> into tensor<5xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %n: index) {
  // expected-error @+1 {{cannot convert 'tensor.extract': only tensor.empty, pad}}
  %y = tensor.extract %x[%n] : tensor<4xf32>
  return
}
