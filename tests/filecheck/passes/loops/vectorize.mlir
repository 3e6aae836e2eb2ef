// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'loop-vectorize{loop=i width=4}' | filecheck %s

// A remainder of known length is a shorter vector.
// CHECK-LABEL: @remainder(
// CHECK: affine.for %i = 0 to 8 step 4
// CHECK: %A[%i] : memref<16xi32>, vector<4xi32>
// CHECK: %A[8] : memref<16xi32>, vector<3xi32>
func.func @remainder(%A: memref<16xi32>, %x: i32) {
  affine.for %i = 0 to 11 {
    affine.store %x, %A[%i] : memref<16xi32>
  }
  return
}

// -----

// Elements that are not adjacent are gathered lane by lane.
// CHECK-LABEL: @reversed(
// CHECK: affine.for %i_lane = 0 to 4
// CHECK: vector.insert
// CHECK: affine.vector_store
func.func @reversed(%A: memref<16xi32>, %B: memref<16xi32>) {
  affine.for %i = 0 to 8 {
    %v = affine.load %A[14 - %i * 2] : memref<16xi32>
    affine.store %v, %B[%i] : memref<16xi32>
  }
  return
}

// -----

// The lanes of a float sum may be added in any order.
// CHECK-LABEL: @float_sum(
// CHECK: vector.reduction <add>, {{.*}} fastmath<reassoc>
func.func @float_sum(%A: memref<16xf32>, %s: memref<f32>) {
  affine.for %i = 0 to 16 {
    %v = affine.load %A[%i] : memref<16xf32>
    %old = affine.load %s[] : memref<f32>
    %new = arith.addf %old, %v : f32
    affine.store %new, %s[] : memref<f32>
  }
  return
}

// -----

// Each lane keeps a partial sum.
// CHECK-LABEL: @sum(
// CHECK: %s_lanes = memref.alloca()
// CHECK: affine.for %i = 0 to 16 step 4
// CHECK: vector.reduction <add>
func.func @sum(%A: memref<16xi32>, %s: memref<i32>) {
  affine.for %i = 0 to 16 {
    %v = affine.load %A[%i] : memref<16xi32>
    %old = affine.load %s[] : memref<i32>
    %new = arith.addi %old, %v : i32
    affine.store %new, %s[] : memref<i32>
  }
  return
}

// -----

// A subscript that depends on data may not be in an affine op.
// CHECK-LABEL: @picked_row(
// CHECK: vector.load %M[%row, %i]
func.func @picked_row(%A: memref<16xi32>, %M: memref<8x8xi32>, %N: memref<8x8xi32>) {
  affine.for %j = 0 to 8 {
    %pick = affine.load %A[%j] : memref<16xi32>
    %row = arith.index_cast %pick : i32 to index
    affine.for %i = 0 to 8 {
      %v = memref.load %M[%row, %i] : memref<8x8xi32>
      affine.store %v, %N[%j, %i] : memref<8x8xi32>
    }
  }
  return
}

// -----

// Each iteration reads what the one before it wrote.
func.func @chain(%A: memref<16xi32>) {
  // expected-note @+2 {{at distance (1) along %i}}
  // expected-error @+1 {{cannot vectorize %i}}
  affine.for %i = 1 to 9 {
    %v = affine.load %A[%i - 1] : memref<16xi32>
    affine.store %v, %A[%i] : memref<16xi32>
  }
  return
}

// -----

// Peeling decides the condition, so that the lanes would no longer run in order.
func.func @guarded_chain(%A: memref<16xi32>) {
  // expected-error @+1 {{cannot vectorize %i}}
  affine.for %i = 0 to 6 {
    affine.if affine_set<(d0) : (3 - d0 >= 0)>(%i) {
      %v = affine.load %A[%i] : memref<16xi32>
      affine.store %v, %A[%i + 1] : memref<16xi32>
    }
  }
  return
}

// -----

// Vectors have one dimension.
func.func @twice(%M: memref<8x8xi32>, %N: memref<8x8xi32>) {
  // expected-error @+1 {{each lane would need its own vector<8xi32>}}
  affine.for %i = 0 to 8 {
    %v = affine.vector_load %M[%i, 0] : memref<8x8xi32>, vector<8xi32>
    affine.vector_store %v, %N[%i, 0] : memref<8x8xi32>, vector<8xi32>
  }
  return
}

// -----

// A load that runs backwards reads a whole vector, and turns it round.
// CHECK-LABEL: @backwards(
// CHECK: affine.vector_load %A[-%i + 12]
// CHECK-NEXT: vector.shuffle {{.*}}[3, 2, 1, 0]
func.func @backwards(%A: memref<16xi32>, %B: memref<16xi32>) {
  affine.for %i = 0 to 8 {
    %v = affine.load %A[15 - %i] : memref<16xi32>
    affine.store %v, %B[%i] : memref<16xi32>
  }
  return
}

// -----

// A load that repeats each element reads half a vector.
// CHECK-LABEL: @repeated(
// CHECK: affine.vector_load %A[%i floordiv 2] : memref<16xi32>, vector<2xi32>
// CHECK-NEXT: vector.shuffle {{.*}}[0, 0, 1, 1]
func.func @repeated(%A: memref<16xi32>, %B: memref<16xi32>) {
  affine.for %i = 0 to 8 {
    %v = affine.load %A[%i floordiv 2] : memref<16xi32>
    affine.store %v, %B[%i] : memref<16xi32>
  }
  return
}
