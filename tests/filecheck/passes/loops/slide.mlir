// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'loop-slide{buffer=t loop=j}' | filecheck %s

// The first iteration computes three elements, and each later one a single new element.
// CHECK-LABEL: @window(
// CHECK-NEXT: %t = memref.alloca() : memref<3xi32>
// CHECK-NEXT: affine.for %j = 0 to 14
// CHECK-NEXT: affine.for %i = max {{.*}} to min
// CHECK: affine.store %a, %t[%i mod 3]
// CHECK: affine.load %t[%j mod 3]
// CHECK: affine.load %t[(%j + 2) mod 3]
func.func @window(%A: memref<16xi32>, %B: memref<16xi32>) {
  %t = memref.alloc() : memref<16xi32>
  affine.for %i = 0 to 16 {
    %a = affine.load %A[%i] : memref<16xi32>
    affine.store %a, %t[%i] : memref<16xi32>
  }
  affine.for %j = 0 to 14 {
    %l = affine.load %t[%j] : memref<16xi32>
    %r = affine.load %t[%j + 2] : memref<16xi32>
    %d = arith.subi %r, %l : i32
    affine.store %d, %B[%j] : memref<16xi32>
  }
  return
}

// -----

// The producer is peeled, and writes two lines at a time through a flat view. Each part of the
// reader gets a ring of its own.
// CHECK-LABEL: @tiled(
// CHECK: affine.for %part
// CHECK-NEXT: %t = memref.alloca() : memref<3x4x8xi32>
// CHECK-NEXT: %t_ring = memref.collapse_shape %t
// CHECK-NEXT: affine.for %j
// CHECK-NEXT: affine.for %i = max
// CHECK: affine.vector_store %v, %t_ring[({{.*}}) mod 12, 0]
// CHECK: affine.for %i_t = max
func.func @tiled(%v: vector<8xi32>, %B: memref<12x8xi32>) {
  %t = memref.alloc() : memref<13x4x8xi32>
  %flat = memref.collapse_shape %t [[0, 1], [2]] : memref<13x4x8xi32> into memref<52x8xi32>
  affine.for %i = 0 to 6 {
    affine.for %m = 0 to 8 {
      affine.vector_store %v, %flat[%i * 8 + %m, 0] : memref<52x8xi32>, vector<8xi32>
    }
  }
  affine.for %i_t = 6 to 7 {
    affine.for %m_t = 0 to 4 {
      affine.vector_store %v, %flat[%i_t * 8 + %m_t, 0] : memref<52x8xi32>, vector<8xi32>
    }
  }
  affine.for %part = 0 to 2 {
    affine.for %j = 0 to 6 {
      %l = affine.vector_load %t[%part * 6 + %j, 0, 0] : memref<13x4x8xi32>, vector<8xi32>
      %r = affine.vector_load %t[%part * 6 + %j + 1, 3, 0] : memref<13x4x8xi32>, vector<8xi32>
      %d = arith.subi %r, %l : vector<8xi32>
      affine.vector_store %d, %B[%part * 6 + %j, 0] : memref<12x8xi32>, vector<8xi32>
    }
  }
  return
}

// -----

func.func @backwards(%v: i32, %B: memref<16xi32>) {
  %t = memref.alloc() : memref<16xi32>
  affine.for %i = 0 to 16 {
    affine.store %v, %t[%i] : memref<16xi32>
  }
  // expected-error @+1 {{cannot slide %t along %j: the loop must go forwards through it}}
  affine.for %j = 0 to 16 {
    %l = affine.load %t[15 - %j] : memref<16xi32>
    affine.store %l, %B[%j] : memref<16xi32>
  }
  return
}

// -----

// The second loop could overtake the first.
func.func @written_twice(%u: i32, %v: i32, %B: memref<16xi32>) {
  %t = memref.alloc() : memref<16xi32>
  // expected-error @+1 {{the loops that fill it must go forwards through it, once}}
  affine.for %i = 0 to 16 {
    affine.store %u, %t[%i] : memref<16xi32>
  }
  affine.for %k = 0 to 8 {
    affine.store %v, %t[%k + 8] : memref<16xi32>
  }
  affine.for %j = 0 to 16 {
    %l = affine.load %t[%j] : memref<16xi32>
    affine.store %l, %B[%j] : memref<16xi32>
  }
  return
}

// -----

func.func @recurrence(%B: memref<16xi32>) {
  %t = memref.alloc() : memref<16xi32>
  // expected-error @+1 {{%i reads what it held before}}
  affine.for %i = 1 to 16 {
    %p = affine.load %t[%i - 1] : memref<16xi32>
    affine.store %p, %t[%i] : memref<16xi32>
  }
  affine.for %j = 0 to 16 {
    %l = affine.load %t[%j] : memref<16xi32>
    affine.store %l, %B[%j] : memref<16xi32>
  }
  return
}

// -----

// The vector could reach round the end of the ring.
func.func @vector_across_lines(%v: vector<4xi32>, %B: memref<16xi32>) {
  %t = memref.alloc() : memref<16xi32>
  affine.for %i = 0 to 4 {
    // expected-error @+1 {{this is no load or store within one known line}}
    affine.vector_store %v, %t[%i * 4] : memref<16xi32>, vector<4xi32>
  }
  affine.for %j = 0 to 16 {
    %l = affine.load %t[%j] : memref<16xi32>
    affine.store %l, %B[%j] : memref<16xi32>
  }
  return
}
