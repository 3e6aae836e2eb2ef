// RUN: convopt-opt %s -p convert-conv-to-affine --split-input-file --verify-diagnostics --allow-unregistered-dialect

func.func @f(%x: tensor<4xf32>) {
  affine.for %i = 0 to 2 {
    // expected-error @+1 {{tensors can be used only at the top level of a function}}
    %y = conv.window %x[j] over (j = 4) : tensor<4xf32> -> tensor<4xf32>
  }
  return
}

// -----

func.func @f() -> tensor<4xf32> {
  // expected-error @+1 {{'tensor.empty' on tensors cannot be turned into loops; run convert-linalg-to-conv first}}
  %y = tensor.empty() : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{'other.op' on tensors cannot be turned into loops}}
  %y = "other.op"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func private @elsewhere(tensor<4xf32>)
func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{@elsewhere has no body}}
  func.call @elsewhere(%x) : (tensor<4xf32>) -> ()
  return
}

// -----

// expected-error @+1 {{static}}
func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}
