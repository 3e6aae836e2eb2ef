// RUN: convopt-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: conv.gather %x[n], %i[t] over (n = 2, t = 5) axis 1 : tensor<2x9xf32>, tensor<5xi32> -> tensor<2x5xf32>
func.func @columns(%x: tensor<2x9xf32>, %i: tensor<5xi32>) -> tensor<2x5xf32> {
  %y = conv.gather %x[n], %i[t] over (n = 2, t = 5) axis 1 : tensor<2x9xf32>, tensor<5xi32> -> tensor<2x5xf32>
  return %y : tensor<2x5xf32>
}

// -----

func.func @float_indices(%x: tensor<9xf32>) -> tensor<9xf32> {
  // expected-error @+1 {{the indices must be i32 or i64}}
  %y = conv.gather %x[], %x[t] over (t = 9) axis 0 : tensor<9xf32>, tensor<9xf32> -> tensor<9xf32>
  return %y : tensor<9xf32>
}

// -----

func.func @no_such_axis(%x: tensor<9xf32>, %i: tensor<5xi32>) -> tensor<5xf32> {
  // expected-error @+1 {{needs an axis, and a subscript for each other one}}
  %y = conv.gather %x[], %i[t] over (t = 5) axis 1 : tensor<9xf32>, tensor<5xi32> -> tensor<5xf32>
  return %y : tensor<5xf32>
}
