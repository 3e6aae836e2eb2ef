// DEFINE: %{opt} = convopt-opt %s --load-pass-plugin %S/dependences.py

// RUN: %{opt} -p 'my-dependences{order=j,k,i}' | filecheck %s
// CHECK:      affine.for %j = 1 to 6
// CHECK-NEXT:   affine.for %k = 0 to 7
// CHECK-NEXT:     affine.for %i = 1 to 5

// RUN: not %{opt} -p 'my-dependences{order=k,i,j}' 2>&1 | filecheck %s --check-prefix=ILLEGAL
// ILLEGAL: distance (1, 1, -1)

func.func @main(%A: memref<5x6x8xf32>) {
  affine.for %i = 1 to 5 {
    affine.for %j = 1 to 6 {
      affine.for %k = 0 to 7 {
        %x = affine.load %A[%i - 1, %j - 1, %k + 1] : memref<5x6x8xf32>
        affine.store %x, %A[%i, %j, %k] : memref<5x6x8xf32>
      }
    }
  }
  return
}
