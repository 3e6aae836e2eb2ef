// RUN: convopt-opt %s | convopt-opt | filecheck %s
// RUN: convopt-opt %s --mlir-print-op-generic | convopt-opt | filecheck %s

// CHECK: memref.global "private" constant @taps : memref<2xf32> = dense<[1.000000e+00, 0xff800000]> {alignment = 64 : i64}
// CHECK: memref.global "public" @state : memref<2xi8> = uninitialized
memref.global "private" constant @taps : memref<2xf32> = dense<[1.0, 0xFF800000]> {alignment = 64}
memref.global @state : memref<2xi8> = uninitialized

// CHECK-LABEL: @accesses
func.func @accesses(%A: memref<8x8xf32>, %B: memref<8x8xf32>, %n: index) {
  // CHECK-NEXT: affine.for %i_2 = max affine_map<()[s0] -> (0, s0 - 3)>()[%n] to 8 step 2 {
  affine.for %i_2 = max affine_map<()[s0] -> (0, s0 - 3)>()[%n] to 8 step 2 {
    // CHECK-NEXT: affine.load %A[%i_2 + symbol(%n), %i_2 ceildiv 2] {kept} : memref<8x8xf32>
    %x = affine.load %A[%i_2 + symbol(%n), %i_2 ceildiv 2] {kept} : memref<8x8xf32>
    // CHECK-NEXT: affine.store %x, %B[-%i_2 + 7, %i_2 mod 3] : memref<8x8xf32>
    affine.store %x, %B[7 - %i_2, %i_2 mod 3] : memref<8x8xf32>
    // CHECK-NEXT: affine.vector_load %A[%i_2, 0] : memref<8x8xf32>, vector<4xf32>
    %v = affine.vector_load %A[%i_2, 0] : memref<8x8xf32>, vector<4xf32>
    // CHECK-NEXT: affine.vector_store %v, %B[%i_2, 4] : memref<8x8xf32>, vector<4xf32>
    affine.vector_store %v, %B[%i_2, 4] : memref<8x8xf32>, vector<4xf32>
    // CHECK-NEXT: affine.prefetch %A[%i_2 + 2, 0], write, locality<1>, data : memref<8x8xf32>
    affine.prefetch %A[%i_2 + 2, 0], write, locality<1>, data : memref<8x8xf32>
  }
  // CHECK: memref.copy %A, %B : memref<8x8xf32> to memref<8x8xf32>
  memref.copy %A, %B : memref<8x8xf32> to memref<8x8xf32>
  // CHECK-NEXT: %any = memref.cast %A : memref<8x8xf32> to memref<?x8xf32>
  %any = memref.cast %A : memref<8x8xf32> to memref<?x8xf32>
  // CHECK-NEXT: %row = memref.subview %A[%n, 0] [1, 4] [1, 2] : memref<8x8xf32> to memref<4xf32, strided<[2], offset: ?>>
  %row = memref.subview %A[%n, 0] [1, 4] [1, 2] : memref<8x8xf32> to memref<4xf32, strided<[2], offset: ?>>
  return
}

// CHECK-LABEL: @control
func.func @control(%n: index, %x: f32) -> f32 {
  // CHECK-NEXT: %sum = affine.for %i = 0 to %n iter_args(%acc = %x) -> (f32) {
  %sum = affine.for %i = 0 to %n iter_args(%acc = %x) -> f32 {
    // CHECK-NEXT: affine.apply affine_map<(d0)[s0] -> (d0 * 2 + s0)>(%i)[%n]
    %a = affine.apply affine_map<(d0)[s0] -> (d0 * 2 + s0)>(%i)[%n]
    // CHECK-NEXT: affine.min affine_map<(d0) -> (d0, 4)>(%a)
    %b = affine.min affine_map<(d0) -> (d0, 4)>(%a)
    // CHECK-NEXT: affine.max affine_map<()[s0] -> (s0, 4)>()[%n]
    %c = affine.max affine_map<()[s0] -> (s0, 4)>()[%n]
    // CHECK-NEXT: affine.if affine_set<(d0)[s0] : (d0 mod 2 == 0, {{.*}} >= 0)>(%i)[%n] -> (f32) {
    // CHECK-NEXT:   affine.yield %x : f32
    // CHECK-NEXT: } else {
    // CHECK-NEXT:   affine.yield %acc : f32
    %next = affine.if affine_set<(d0)[s0] : (d0 mod 2 == 0, d0 <= s0)>(%i)[%n] -> f32 {
      affine.yield %x : f32
    } else {
      affine.yield %acc : f32
    }
    affine.yield %next : f32
  }
  // CHECK: affine.for %j = 0 to 4 {
  // CHECK-NEXT: affine.if affine_set<(d0) : (d0 - 1 >= 0)>(%j) {
  // CHECK-NEXT: }{{$}}
  // CHECK-NEXT: } {conv.parallel}
  affine.for %j = 0 to 4 {
    affine.if affine_set<(d0) : (d0 >= 1)>(%j) {
    }
  } {conv.parallel}
  return %sum : f32
}

// CHECK-LABEL: @vectors
func.func @vectors(%a: vector<4xf32>, %b: vector<4xi8>) {
  // CHECK-NEXT: %less = arith.cmpf olt, %a, %a : vector<4xf32>
  %less = arith.cmpf olt, %a, %a : vector<4xf32>
  // CHECK-NEXT: %same = arith.cmpi eq, %b, %b : vector<4xi8>
  %same = arith.cmpi eq, %b, %b : vector<4xi8>
  // CHECK-NEXT: %wide = arith.sitofp %b : vector<4xi8> to vector<4xf32>
  %wide = arith.sitofp %b : vector<4xi8> to vector<4xf32>
  // CHECK-NEXT: %double = arith.extf %a : vector<4xf32> to vector<4xf64>
  %double = arith.extf %a : vector<4xf32> to vector<4xf64>
  // CHECK-NEXT: arith.select %less, %a, %wide : vector<4xi1>, vector<4xf32>
  %least = arith.select %less, %a, %wide : vector<4xi1>, vector<4xf32>
  return
}
