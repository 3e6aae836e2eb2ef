// RUN: convopt-opt %s -p 'prefetch-next{buffer=B loop=j inner=i}' | filecheck %s --check-prefix=NEXT
// RUN: convopt-opt %s -p 'prefetch-next{buffer=B loop=j inner=i once}' | filecheck %s --check-prefix=ONCE
// RUN: convopt-opt %s -p 'prefetch-sweep{buffer=B loop=j inner=i lead=100}' | filecheck %s --check-prefix=SWEEP
// RUN: not convopt-opt %s -p 'prefetch-next{buffer=B loop=i inner=j}' 2>&1 | filecheck %s --check-prefix=ORDER
// RUN: not convopt-opt %s -p 'prefetch-next{buffer=big loop=j inner=i}' 2>&1 | filecheck %s --check-prefix=UNUSED
// RUN: not convopt-opt %s -p 'prefetch-sweep{buffer=big loop=j inner=i}' 2>&1 | filecheck %s --check-prefix=BURST
// RUN: not convopt-opt %s -p 'prefetch-sweep{buffer=late loop=j inner=i}' 2>&1 | filecheck %s --check-prefix=LATE

// NEXT: affine.for %i
// NEXT-NEXT: affine.prefetch %B[%j, %i * 16 + 64], read, locality<2>, data
// NEXT-NEXT: affine.for %k
// ONCE: affine.prefetch %B[%j, %i * 16 + 64], read, locality<0>, data
// SWEEP: affine.for %i
// SWEEP-NEXT: affine.prefetch %B[0, %j * 64 + %i * 16 + 100], read
// ORDER: error: %j is not inside %i
// UNUSED: error: %j does not use %big
// BURST: error: each iteration of %i would prefetch 64 cache lines; the limit is 32
// LATE: error: cannot prefetch %late: it must be defined before the loop
func.func @main(%B: memref<8x64xf32>, %out: memref<4x64xf32>, %big: memref<32768xf32>) {
  affine.for %j = 0 to 8 {
    affine.for %i = 0 to 4 {
      affine.for %k = 0 to 64 {
        %x = affine.load %B[%j, %k] : memref<8x64xf32>
        affine.store %x, %out[%i, %k] : memref<4x64xf32>
      }
    }
  }
  %late = memref.alloc() : memref<4xf32>
  return
}
