// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'stage-buffer{buffer=total loop=o partial}' -t loops | filecheck %s

// Each iteration sums from zero, and then adds its partial sum to the total.
// CHECK-LABEL: func rows(
// CHECK: for o in 0..4:
// CHECK-NEXT: total_tile = alloca f32
// CHECK-NEXT: total_tile[] = 0
// CHECK-NEXT: for k in 0..8:
// CHECK-NEXT: total_tile[] = total_tile[] + x[o, k]
// CHECK-NEXT: total[] = total[] + total_tile[]
func.func @rows(%x: memref<4x8xf32>, %total: memref<f32>) {
  affine.for %o = 0 to 4 {
    affine.for %k = 0 to 8 {
      %term = affine.load %x[%o, %k] : memref<4x8xf32>
      %old = affine.load %total[] : memref<f32>
      %new = arith.addf %old, %term : f32
      affine.store %new, %total[] : memref<f32>
    }
  }
  return
}

// -----

// A running sum is seen while it grows, so it cannot start again from zero.
func.func @running(%x: memref<4xf32>, %total: memref<f32>) {
  // expected-error @+1 {{does not just add}}
  affine.for %o = 0 to 4 {
    %term = affine.load %x[%o] : memref<4xf32>
    %old = affine.load %total[] : memref<f32>
    %new = arith.addf %old, %term : f32
    affine.store %new, %total[] : memref<f32>
    affine.store %new, %x[%o] : memref<4xf32>
  }
  return
}
