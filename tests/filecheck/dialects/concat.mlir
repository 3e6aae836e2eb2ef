// RUN: convopt-opt %s --split-input-file --verify-diagnostics --print-op-generic | convopt-opt --split-input-file | filecheck %s

// CHECK: %y = conv.concat %a, %b, %a along 1 : tensor<2x3xi8>, tensor<2x5xi8>, tensor<2x3xi8> -> tensor<2x11xi8>
func.func @f(%a: tensor<2x3xi8>, %b: tensor<2x5xi8>) {
  %y = conv.concat %a, %b, %a along 1 : tensor<2x3xi8>, tensor<2x5xi8>, tensor<2x3xi8> -> tensor<2x11xi8>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{tensor<5xf32> has no axis 1}}
  %y = conv.concat %a, %b along 1 : tensor<2xf32>, tensor<3xf32> -> tensor<5xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{has no axis -1}}
  %y = conv.concat %a, %b along -1 : tensor<2xf32>, tensor<3xf32> -> tensor<5xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{the pieces add up to 5 along axis 0, not 6}}
  %y = conv.concat %a, %b along 0 : tensor<2xf32>, tensor<3xf32> -> tensor<6xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<3xf64>) {
  // expected-error @+1 {{tensor<3xf64> is no piece of tensor<5xf32> along axis 0}}
  %y = conv.concat %a, %b along 0 : tensor<2xf32>, tensor<3xf64> -> tensor<5xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<3x1xf32>) {
  // expected-error @+1 {{tensor<3x1xf32> is no piece}}
  %y = conv.concat %a, %b along 0 : tensor<2xf32>, tensor<3x1xf32> -> tensor<5xf32>
  return
}

// -----

func.func @f(%a: tensor<2x4xf32>, %b: tensor<3x5xf32>) {
  // expected-error @+1 {{tensor<3x5xf32> is no piece}}
  %y = conv.concat %a, %b along 0 : tensor<2x4xf32>, tensor<3x5xf32> -> tensor<5x4xf32>
  return
}

// -----

func.func @f(%a: tensor<?xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{static}}
  %y = conv.concat %a, %b along 0 : tensor<?xf32>, tensor<3xf32> -> tensor<5xf32>
  return
}
