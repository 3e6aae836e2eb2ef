// RUN: convopt-opt %s -p 'loop-peel{loop=o}' | filecheck %s
// RUN: convopt check %s -p 'loop-peel{loop=o}'

// By the ranges of %b and %o alone, a tile could be cut short. None is, so there is no tail.
// CHECK: affine.for %i = 0 to 4
// CHECK-NOT: affine.for
func.func @main(%A: memref<64xi32>, %x: i32) {
  affine.for %b = 0 to 3 {
    affine.for %o = 0 to min affine_map<(d0) -> (2, 5 - d0 * 2)>(%b) {
      affine.for %i = 0 to min affine_map<(d0, d1) -> (4, 20 - d0 * 8 - d1 * 4)>(%b, %o) {
        affine.store %x, %A[%b * 8 + %o * 4 + %i] : memref<64xi32>
      }
    }
  }
  return
}
