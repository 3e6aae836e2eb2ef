// RUN: convopt-opt %s -p 'tensorize{func=packed loop=q}' -t loops | filecheck %s --check-prefix=SCALAR
// RUN: convopt-opt %s -p 'tensorize{func=packed loop=q},loop-vectorize{loop=j width=8}' | convopt-opt | filecheck %s
// RUN: convopt check %s -p 'tensorize{func=packed loop=q},loop-vectorize{loop=j width=8},loop-split{loop=k factor=2},tensorize{loop=k_i}'
// RUN: not convopt-opt %s -p 'tensorize{loop=k}' 2>&1 | filecheck %s --check-prefix=LENGTH
// RUN: not convopt-opt %s -p 'tensorize{loop=j}' 2>&1 | filecheck %s --check-prefix=SHAPE
// RUN: not convopt-opt %s -p 'tensorize{func=strided loop=q}' 2>&1 | filecheck %s --check-prefix=STRIDED

// SCALAR: C[j] = dot(

// CHECK-LABEL: func.func private @packed
// CHECK: affine.for %j = 0 to 8 step 8
// CHECK: conv.dot %{{.*}} unsigned, %{{.*}}, %{{.*}} : vector<4xi8>, vector<32xi8>, vector<8xi32> -> vector<8xi32>
// CHECK: conv.dot {{.*}} : vector<4xi8>, vector<12xi8>, vector<3xi32> -> vector<3xi32>
func.func private @packed(%A: memref<4xi8>, %B: memref<44xi8>, %C: memref<11xi32>) {
  affine.for %j = 0 to 11 {
    affine.for %q = 0 to 4 {
      %a = affine.load %A[%q] : memref<4xi8>
      %b = affine.load %B[%j * 4 + %q] : memref<44xi8>
      %x = arith.extui %a : i8 to i32
      %y = arith.extsi %b : i8 to i32
      %p = arith.muli %x, %y : i32
      %c = affine.load %C[%j] : memref<11xi32>
      %s = arith.addi %c, %p : i32
      affine.store %s, %C[%j] : memref<11xi32>
    }
  }
  return
}
// SHAPE: error: cannot tensorize %j: it must do nothing but add to one total

// LENGTH: error: cannot tensorize %k: for i16 it must run exactly 2 times, with a step of 1
func.func private @carried(%A: memref<6xi16>) -> i32 {
  %zero = arith.constant 0 : i32
  %total = affine.for %k = 0 to 6 iter_args(%sum = %zero) -> (i32) {
    %a = affine.load %A[%k] : memref<6xi16>
    %x = arith.extui %a : i16 to i32
    %y = arith.extsi %a : i16 to i32
    %p = arith.muli %x, %y : i32
    %s = arith.addi %p, %sum : i32
    affine.yield %s : i32
  }
  return %total : i32
}

// STRIDED: error: cannot tensorize %q: it must read adjacent elements of %B
func.func private @strided(%B: memref<44xi8>, %C: memref<11xi32>) {
  affine.for %q = 0 to 4 {
    %b = affine.load %B[%q * 2] : memref<44xi8>
    %y = arith.extsi %b : i8 to i32
    %p = arith.muli %y, %y : i32
    %c = affine.load %C[0] : memref<11xi32>
    %s = arith.addi %c, %p : i32
    affine.store %s, %C[0] : memref<11xi32>
  }
  return
}

func.func @main(%A: memref<4xi8>, %B: memref<44xi8>, %C: memref<11xi32>, %D: memref<6xi16>) -> i32 {
  call @packed(%A, %B, %C) : (memref<4xi8>, memref<44xi8>, memref<11xi32>) -> ()
  %total = call @carried(%D) : (memref<6xi16>) -> i32
  return %total : i32
}
