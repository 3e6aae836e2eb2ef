// DEFINE: %{pass} = --load-pass-plugin %S/unroll-jam.py -p 'my-unroll-jam{loop=f factor=2}'
// RUN: convopt-opt %s %{pass} | filecheck %s
// RUN: convopt check %s %{pass}

// CHECK: affine.for %{{.*}} = 0 to 4 step 2
// CHECK: affine.store
// CHECK-NOT: affine.for
// CHECK: affine.store
// CHECK: affine.for %{{.*}} = 4 to 5
func.func @main(%image: memref<8xf32>, %filter: memref<5x3xf32>, %out: memref<5x6xf32>) {
  affine.for %f = 0 to 5 {
    affine.for %o = 0 to 6 {
      affine.for %k = 0 to 3 {
        %x = affine.load %image[%o + %k] : memref<8xf32>
        %w = affine.load %filter[%f, %k] : memref<5x3xf32>
        %old = affine.load %out[%f, %o] : memref<5x6xf32>
        %product = arith.mulf %x, %w : f32
        %new = arith.addf %old, %product : f32
        affine.store %new, %out[%f, %o] : memref<5x6xf32>
      }
    }
  }
  return
}
