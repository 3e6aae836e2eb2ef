// RUN: convopt-opt %s -p 'loop-hoist{loop=k func=solve}' | filecheck %s
// RUN: not convopt-opt %s -p 'loop-hoist{loop=k func=meets}' 2>&1 | filecheck %s --check-prefix NONE

// x[k] never is x[i], and x[i] is touched only if the loop runs.
// CHECK-LABEL: @solve
// CHECK:       %x_held = memref.alloca() : memref<f32>
// CHECK-NEXT:  affine.if
// CHECK-NEXT:    affine.load %x[%i]
// CHECK:       affine.for %k
// CHECK-NEXT:    affine.load %x[%k]
// CHECK-NEXT:    affine.load %x_held[]
// CHECK-NEXT:    arith.subf
// CHECK-NEXT:    affine.store %{{.*}}, %x_held[]
// CHECK-NEXT:  }
// CHECK-NEXT:  affine.if
// CHECK-NEXT:    affine.load %x_held[]
// CHECK-NEXT:    affine.store %{{.*}}, %x[%i]
func.func @solve(%x: memref<?xf32>, %n: index) {
  affine.for %i = 0 to %n {
    affine.for %k = 0 to affine_map<(d0) -> (d0)>(%i) {
      %a = affine.load %x[%k] : memref<?xf32>
      %b = affine.load %x[%i] : memref<?xf32>
      %c = arith.subf %b, %a : f32
      affine.store %c, %x[%i] : memref<?xf32>
    }
  }
  return
}

// For some m, it is.
// NONE: error: %k has no element that could stay in a register
func.func @meets(%x: memref<?xf32>, %n: index, %m: index) {
  affine.for %i = 0 to %n {
    affine.for %k = 0 to %m {
      %a = affine.load %x[%k] : memref<?xf32>
      %b = affine.load %x[%i] : memref<?xf32>
      %c = arith.subf %b, %a : f32
      affine.store %c, %x[%i] : memref<?xf32>
    }
  }
  return
}
