// DEFINE: %{pass} = --load-pass-plugin %S/vectorize.py -p 'my-vectorize{width=4}'
// RUN: convopt-opt %s %{pass} | filecheck %s
// RUN: convopt check %s %{pass}

// CHECK: affine.for %{{.*}} = 0 to 8 step 4
// CHECK: arith.mulf {{.*}} : vector<4xf32>
// CHECK: affine.vector_store
func.func @main(%image: memref<21xf32>, %filter: memref<3xf32>, %out: memref<10xf32>) {
  affine.for %k = 0 to 3 {
    affine.for %o = 0 to 10 {
      %x = affine.load %image[%o * 2 + %k] : memref<21xf32>
      %w = affine.load %filter[%k] : memref<3xf32>
      %old = affine.load %out[%o] : memref<10xf32>
      %product = arith.mulf %x, %w : f32
      %new = arith.addf %old, %product : f32
      affine.store %new, %out[%o] : memref<10xf32>
    }
  }
  return
}
