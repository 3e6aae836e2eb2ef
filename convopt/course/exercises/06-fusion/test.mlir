// RUN: convopt-opt %s --load-pass-plugin %S/fusion.py --my-fusion | filecheck %s
// RUN: convopt check %s --load-pass-plugin %S/fusion.py -p my-fusion

// CHECK: affine.for %{{.*}} = 0 to 8
// CHECK: arith.mulf
// CHECK-NOT: affine.for
// CHECK: arith.maximumf
func.func @main(%image: memref<10xf32>, %filter: memref<3xf32>, %sums: memref<8xf32>,
                %out: memref<7xf32>) {
  %zero = arith.constant 0.0 : f32
  affine.for %i = 0 to 8 {
    affine.for %k = 0 to 3 {
      %x = affine.load %image[%i + %k] : memref<10xf32>
      %w = affine.load %filter[%k] : memref<3xf32>
      %old = affine.load %sums[%i] : memref<8xf32>
      %product = arith.mulf %x, %w : f32
      %new = arith.addf %old, %product : f32
      affine.store %new, %sums[%i] : memref<8xf32>
    }
  }
  affine.for %j = 0 to 7 {
    %left = affine.load %sums[%j] : memref<8xf32>
    %right = affine.load %sums[%j + 1] : memref<8xf32>
    %larger = arith.maximumf %left, %right : f32
    %relu = arith.maximumf %larger, %zero : f32
    affine.store %relu, %out[%j] : memref<7xf32>
  }
  return
}
