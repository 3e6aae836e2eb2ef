// RUN: convopt-opt %s --load-pass-plugin %S/intro.py -p my-intro | filecheck %s
// RUN: convopt check %s --load-pass-plugin %S/intro.py -p my-intro

// CHECK-NOT: arith.mulf
// CHECK: affine.store
func.func @main(%image: memref<6xf32>, %out: memref<4xf32>) {
  %one = arith.constant 1.0 : f32
  %two = arith.constant 2.0 : f32
  affine.for %i = 0 to 4 {
    %a = affine.load %image[%i] : memref<6xf32>
    %b = affine.load %image[%i + 1] : memref<6xf32>
    %c = affine.load %image[%i + 2] : memref<6xf32>
    %a1 = arith.mulf %a, %one : f32
    %b2 = arith.mulf %b, %two : f32
    %c1 = arith.mulf %one, %c : f32
    %part = arith.addf %a1, %b2 : f32
    %sum = arith.addf %part, %c1 : f32
    affine.store %sum, %out[%i] : memref<4xf32>
  }
  return
}
