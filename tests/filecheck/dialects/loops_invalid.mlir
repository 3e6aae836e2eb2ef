// RUN: convopt-opt %s --split-input-file --verify-diagnostics

func.func @f(%A: memref<8xf32>, %n: index) {
  // expected-error @+1 {{memref<8xf32> takes 1 subscripts, not 2}}
  %x = affine.load %A[0, 0] : memref<8xf32>
  return
}

// -----

func.func @f(%A: memref<8xf32>, %n: index) {
  // expected-error @+1 {{this is not affine}}
  %x = affine.load %A[%n * %n] : memref<8xf32>
  return
}

// -----

func.func @f(%A: memref<8xf32>, %n: index) {
  // expected-error @+1 {{this is not affine}}
  %x = affine.load %A[%n mod 0] : memref<8xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected a memref type}}
  %y = affine.load %x[0] : tensor<4xf32>
  return
}

// -----

func.func @f(%A: memref<8xf32>, %n: index) {
  // expected-error @+1 {{operands}}
  %x = affine.apply affine_map<(d0, d1) -> (d0)>(%n)
  return
}

// -----

func.func @f(%A: memref<8xf32>, %n: index) {
  // expected-error @+1 {{this is not affine}}
  %x = affine.apply affine_map<(d0) -> (d0 floordiv -2)>(%n)
  return
}

// -----

func.func @f(%A: memref<8xf32>, %n: index) {
  // expected-error @+1 {{its map needs a result}}
  %x = affine.max affine_map<(d0) -> ()>(%n)
  return
}

// -----

func.func @f(%A: memref<8xf32>, %n: index) {
  // expected-error @+1 {{its map takes 1 operands, not 2}}
  %x = affine.max affine_map<(d0) -> (d0)>(%n, %n)
  return
}

// -----

func.func @f(%A: memref<8xf32>, %n: index) {
  // expected-error @+1 {{the locality must be 0, 1, 2 or 3}}
  affine.prefetch %A[0], read, locality<4>, data : memref<8xf32>
  return
}

// -----

func.func @f(%A: memref<8xf32>, %n: index) {
  // expected-error @+1 {{step}}
  affine.for %i = 0 to 8 step 0 {
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %n: index) {
  // expected-error @+1 {{expression}}
  affine.for %i = 0 to min affine_map<() -> ()>() {
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %n: index) {
  // expected-error @+1 {{its body yields (index), but its results are (f32)}}
  %x = affine.if affine_set<(d0) : (d0 >= 0)>(%n) -> f32 {
    affine.yield %n : index
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %n: index) {
  // expected-error @+1 {{its body must be one block that ends in affine.yield}}
  %x = affine.if affine_set<(d0) : (d0 >= 0)>(%n) -> index {
    affine.yield %n : index
  }
  return
}

// -----

func.func @f(%A: memref<8xf32>, %n: index) {
  // expected-error @+1 {{'arith.addi' uses %b where it is not defined}}
  %a = arith.addi %b, %n : index
  %b = arith.addi %n, %n : index
  return
}

// -----

func.func @f(%A: memref<8xf32>, %n: index) {
  // expected-error @+1 {{the strides of memref<4xf32> are not those of this view}}
  %v = memref.subview %A[0] [4] [2] : memref<8xf32> to memref<4xf32>
  return
}

// -----

func.func @f(%A: memref<8xf32>, %n: index) {
  // expected-error @+1 {{the sizes do not match}}
  %v = memref.subview %A[0] [4] [1] : memref<8xf32> to memref<3xf32>
  return
}

// -----

func.func @f(%A: memref<8xf32>, %n: index) {
  // expected-error @+1 {{is not a view of memref<8xf32>}}
  %v = memref.cast %A : memref<8xf32> to memref<8xi32>
  return
}

// -----

func.func @f(%v: vector<4xi8>) {
  // expected-error @+1 {{needs the same number of lanes}}
  %w = arith.sitofp %v : vector<4xi8> to vector<2xf32>
  return
}

// -----

// expected-error @+1 {{the file has no data for the resource 'absent'}}
%c = arith.constant dense_resource<absent> : tensor<2xi8>

// -----

// expected-error @+1 {{'short' has 1 bytes, but tensor<2xi8> takes 2}}
%c = arith.constant dense_resource<short> : tensor<2xi8>
{-# dialect_resources: { builtin: { short: "0x0400000001" } } #-}
