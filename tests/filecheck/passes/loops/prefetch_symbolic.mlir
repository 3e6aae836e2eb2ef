// RUN: convopt-opt %s -p 'prefetch-sweep{buffer=A loop=i inner=j lead=64}' | filecheck %s

// The share of each iteration is computed before the nest.
// CHECK: memref.dim %A
// CHECK: arith.ceildivui
// CHECK-NEXT: %[[ROW:.*]] = affine.max {{.*}} {conv.nominal = array<i64: 64>}
// CHECK: affine.for %j
// CHECK-NEXT: affine.prefetch %A[0, %i * symbol(%[[ROW]]) + %j * symbol(%{{.*}}) + 64]
func.func @rows(%A: memref<?x64xf32>, %size: index)
    attributes {conv.nominal = [array<i64: 100, 64>, array<i64: 100>]} {
  affine.for %i = 0 to %size {
    affine.for %j = 0 to 4 {
      %x = affine.load %A[%i, %j] : memref<?x64xf32>
      affine.store %x, %A[%i, %j + 4] : memref<?x64xf32>
    }
  }
  return
}
