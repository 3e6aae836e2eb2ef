// RUN: convopt-opt %s --load-pass-plugin %S/peak.py --my-peak | filecheck %s

// The sums stay in a tile while vectors are multiplied into them.
// CHECK: memref.alloca
// CHECK: affine.for %c
// CHECK: {{mulf|fma}} {{.*}} : vector<8xf32>
func.func @main(%image: memref<10x26x32xf32>, %filter: memref<3x3x32x32xf32>,
                %out: memref<8x24x32xf32>) {
  affine.for %oh = 0 to 8 {
    affine.for %ow = 0 to 24 {
      affine.for %f = 0 to 32 {
        affine.for %kh = 0 to 3 {
          affine.for %kw = 0 to 3 {
            affine.for %c = 0 to 32 {
              %x = affine.load %image[%oh + %kh, %ow + %kw, %c] : memref<10x26x32xf32>
              %w = affine.load %filter[%kh, %kw, %c, %f] : memref<3x3x32x32xf32>
              %old = affine.load %out[%oh, %ow, %f] : memref<8x24x32xf32>
              %product = arith.mulf %x, %w : f32
              %new = arith.addf %old, %product : f32
              affine.store %new, %out[%oh, %ow, %f] : memref<8x24x32xf32>
            }
          }
        }
      }
    }
  }
  return
}
