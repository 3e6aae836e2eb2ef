// RUN: convopt-opt %s -p 'loop-peel{loop=i at=2}' | filecheck %s
// RUN: convopt check %s -p 'loop-peel{loop=i at=2}'
// RUN: not convopt-opt %s -p 'loop-peel{loop=i at=10}' 2>&1 | filecheck %s --check-prefix=OUTSIDE

// The condition is decided on both sides of the cut.
// CHECK: affine.for %i = 0 to 2
// CHECK-NOT: affine.store
// CHECK: affine.for %i_t = 2 to 10
// CHECK-NEXT: affine.store
// OUTSIDE: error: cannot peel %i at 10: it needs a step of 1, and iterations on both sides
func.func @main(%A: memref<16xi32>, %x: i32) {
  affine.for %i = 0 to 10 {
    affine.if affine_set<(d0) : (d0 - 2 >= 0)>(%i) {
      affine.store %x, %A[%i] : memref<16xi32>
    }
  }
  return
}
