// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'start-sum{buffer=t}' | filecheck %s

// CHECK-LABEL: @biased(
// CHECK: %[[START:.*]] = affine.load %bias[%i]
// CHECK-NEXT: affine.store %[[START]], %t[%i]
// CHECK: %sum = affine.load %t[%j]
// CHECK-NEXT: affine.store %sum, %C[%j]
func.func @biased(%A: memref<8x4xi32>, %bias: memref<8xi32>, %C: memref<8xi32>) {
  %zero = arith.constant 0 : i32
  %t = memref.alloca() : memref<8xi32>
  affine.for %i = 0 to 8 {
    affine.store %zero, %t[%i] : memref<8xi32>
    affine.for %k = 0 to 4 {
      %a = affine.load %A[%i, %k] : memref<8x4xi32>
      %old = affine.load %t[%i] : memref<8xi32>
      %new = arith.addi %old, %a : i32
      affine.store %new, %t[%i] : memref<8xi32>
    }
  }
  affine.for %j = 0 to 8 {
    %sum = affine.load %t[%j] : memref<8xi32>
    %b = affine.load %bias[%j] : memref<8xi32>
    %c = arith.addi %sum, %b : i32
    affine.store %c, %C[%j] : memref<8xi32>
  }
  return
}

// -----

// The last two sums are never used.
// expected-error @+1 {{%bias may have no element for some of the sums}}
func.func @padded(%A: memref<8x4xi32>, %bias: memref<6xi32>, %C: memref<8xi32>) {
  %zero = arith.constant 0 : i32
  %t = memref.alloca() : memref<8xi32>
  affine.for %i = 0 to 8 {
    affine.store %zero, %t[%i] : memref<8xi32>
    affine.for %k = 0 to 4 {
      %a = affine.load %A[%i, %k] : memref<8x4xi32>
      %old = affine.load %t[%i] : memref<8xi32>
      %new = arith.addi %old, %a : i32
      affine.store %new, %t[%i] : memref<8xi32>
    }
  }
  affine.for %j = 0 to 6 {
    %sum = affine.load %t[%j] : memref<8xi32>
    %b = affine.load %bias[%j] : memref<6xi32>
    %c = arith.addi %sum, %b : i32
    affine.store %c, %C[%j] : memref<8xi32>
  }
  return
}

// -----

// expected-error @+1 {{%bias is written in the function}}
func.func @running(%A: memref<8x4xi32>, %bias: memref<9xi32>, %C: memref<8xi32>) {
  %zero = arith.constant 0 : i32
  %t = memref.alloca() : memref<8xi32>
  affine.for %i = 0 to 8 {
    affine.store %zero, %t[%i] : memref<8xi32>
    affine.for %k = 0 to 4 {
      %a = affine.load %A[%i, %k] : memref<8x4xi32>
      %old = affine.load %t[%i] : memref<8xi32>
      %new = arith.addi %old, %a : i32
      affine.store %new, %t[%i] : memref<8xi32>
    }
  }
  affine.for %j = 0 to 8 {
    %sum = affine.load %t[%j] : memref<8xi32>
    %b = affine.load %bias[%j] : memref<9xi32>
    %c = arith.addi %sum, %b : i32
    affine.store %c, %bias[%j + 1] : memref<9xi32>
  }
  return
}
