// RUN: convopt run %s --load-pass-plugin %S/tiling.py -p my-tiling --stats | filecheck %s

// The three arrays have 1,728 lines. This asks for fewer than 2,600 misses.
// CHECK: cache misses {{ +(1,...|2,[0-5]..) }}
func.func @main(%image: memref<96x96xf32>, %filter: memref<96x96xf32>, %out: memref<96x96xf32>) {
  affine.for %p = 0 to 96 {
    affine.for %f = 0 to 96 {
      affine.for %c = 0 to 96 {
        %x = affine.load %image[%p, %c] : memref<96x96xf32>
        %w = affine.load %filter[%c, %f] : memref<96x96xf32>
        %old = affine.load %out[%p, %f] : memref<96x96xf32>
        %product = arith.mulf %x, %w : f32
        %new = arith.addf %old, %product : f32
        affine.store %new, %out[%p, %f] : memref<96x96xf32>
      }
    }
  }
  return
}
