// RUN: convopt-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{unknown index 'j'; the indices are i}}
  %y = conv.window %x[j] over (i = 4) : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{this is not affine}}
  %y = conv.window %x[i * i] over (i = 4) : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{each loop needs a name of its own}}
  %y = conv.window %x[i] over (i = 4, i = 4) : tensor<4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{each loop needs a name of its own and an extent}}
  %y = "conv.window"(%x) <{loop_names = ["i"], extents = array<i64: 4, 4>, maps = [affine_map<(i) -> (i)>]}> : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{each operand needs its subscripts}}
  %y = "conv.window"(%x) <{loop_names = ["i"], extents = array<i64: 4>, maps = []}> : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{conv.window takes 1 operands, not 2}}
  %y = conv.window %x[i], %x[i] over (i = 4) : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{the loop 'i' needs a positive extent}}
  %y = conv.window %x[i] over (i = 0) : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{the loops run over 5, which does not match tensor<4xf32>}}
  %y = conv.window %x[i] over (i = 5) : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{takes 1 subscripts, not [i, 0]}}
  %y = conv.window %x[i, 0] over (i = 4) : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{cannot hold f16}}
  %y = conv.window %x[i] over (i = 4) : tensor<4xf32> -> tensor<4xf16>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{the fill value is an i32, but the elements are f32}}
  %y = conv.window %x[i] over (i = 4) fill (1 : i32) : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs a static shape}}
  %y = conv.window %x[i] over (i = 4) : tensor<4xf32> -> tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{more than 2^48 elements}}
  %y = conv.window %x[i] over (i = 1000000000000000) : tensor<4xf32> -> tensor<1000000000000000xf32>
  return
}

// -----

func.func @f(%x: memref<4xf32>) {
  // expected-error @+1 {{conv.window reads tensors and scalars}}
  %y = conv.window %x[i] over (i = 4) : memref<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{'j' is none of the loops i}}
  %y = conv.transform %x[i] over (i = 4) along j by (dense<1.0> : tensor<4x4xf64>) : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{the operand's subscripts must be [i]}}
  %y = conv.transform %x[3 - i] over (i = 4) along i by (dense<1.0> : tensor<4x4xf64>) : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{the same element type}}
  %y = conv.transform %x[i] over (i = 4) along i by (dense<1.0> : tensor<4x4xf64>) : tensor<4xf32> -> tensor<4xf64>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{the matrix must have 4 rows}}
  %y = conv.transform %x[i] over (i = 4) along i by (dense<1.0> : tensor<3x4xf64>) : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{the operand must be 6, not tensor<4xf32>}}
  %y = conv.transform %x[i] over (i = 4) along i by (dense<1.0> : tensor<4x6xf64>) : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{the subscript i + k runs from 0 to 4, outside tensor<4xf32>}}
  %y = conv.contract %x[i + k], %x[k] over (i = 4, k = 2) : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %rows: tensor<2x4xf32>, %table: tensor<4xf32>) {
  // expected-error @+1 {{an indirection table holds integers}}
  %y = conv.contract %rows[k], %x[k], %table[i] over (i = 4, k = 4) : tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %rows: tensor<2x4xf32>, %table: tensor<4xi32>) {
  // expected-error @+1 {{the first operand needs rows, and takes one subscript}}
  %y = conv.contract %rows[0, k], %x[k], %table[i] over (i = 4, k = 4) : tensor<2x4xf32>, tensor<4xf32>, tensor<4xi32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %rows: tensor<2x3xf32>, %table: tensor<4xi32>) {
  // expected-error @+1 {{the subscript k leaves a row of tensor<2x3xf32>}}
  %y = conv.contract %rows[k], %x[k], %table[i] over (i = 4, k = 4) : tensor<2x3xf32>, tensor<4xf32>, tensor<4xi32> -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{unknown kind 'mean'; the kinds are add, mul, max, min}}
  %y = conv.reduce %x[i] over (i = 4) kind mean : tensor<4xf32> -> tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{kind}}
  %y = conv.reduce %x[i] over (i = 4) : tensor<4xf32> -> tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{the subscript i - 1 runs from -1 to 2}}
  %y = conv.elementwise %x[i] over (i = 4) into [i - 1] : tensor<4xf32> -> tensor<4xf32> {
  ^bb0(%a: f32):
    conv.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{the subscript i runs from 0 to 5}}
  %y = conv.elementwise %x[i] over (i = 6) where [4 - i] : tensor<4xf32> -> tensor<6xf32> {
  ^bb0(%a: f32):
    conv.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{has no axis 1}}
  %y = conv.concat %x, %x along 1 : tensor<4xf32>, tensor<4xf32> -> tensor<8xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{is no piece of tensor<8xf64>}}
  %y = conv.concat %x, %x along 0 : tensor<4xf32>, tensor<4xf32> -> tensor<8xf64>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{the pieces add up to 8 along axis 0, not 9}}
  %y = conv.concat %x, %x along 0 : tensor<4xf32>, tensor<4xf32> -> tensor<9xf32>
  return
}

// -----

func.func @f(%x: tensor<8xf32>, %s: tensor<i32>) {
  %y = conv.recurrence %x[i], %s[] over (i = 8) : tensor<8xf32>, tensor<i32> -> tensor<8xf32> {
  ^bb0(%a: f32, %b: i32):
    // expected-error @+1 {{the scalar code yields f32, f32 for a tensor<8xf32>, tensor<i32>}}
    conv.yield %a, %a : f32, f32
  }
  return
}

// -----

func.func @f(%x: tensor<8xf32>) {
  // expected-error @+1 {{the first operand must be a tensor<4xf32>, like the result}}
  %y = conv.recurrence %x[i] over (i = 4) : tensor<8xf32> -> tensor<4xf32> {
  ^bb0(%a: f32):
    conv.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{a paired contraction must sum over a last loop of 3 iterations}}
  %y = conv.contract %x[k], %x[k] over (k = 4) paired : tensor<4xf32>, tensor<4xf32> -> tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<3xi8>, %w: tensor<3xi16>) {
  // expected-error @+1 {{a paired contraction takes two operands of one type}}
  %y = conv.contract %x[k], %w[k] over (k = 3) paired : tensor<3xi8>, tensor<3xi16> -> tensor<i32>
  return
}
