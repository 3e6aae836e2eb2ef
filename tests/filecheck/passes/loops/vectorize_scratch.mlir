// RUN: convopt-opt %s --verify-diagnostics -p 'loop-vectorize{loop=i width=4}'

// The vector is the same in all lanes, but each lane has scratch of its own.
func.func @vector_into_scratch(%A: memref<4xf32>, %v: vector<4xf32>) {
  // expected-error @+1 {{its scratch %t holds vectors}}
  affine.for %i = 0 to 4 {
    %t = memref.alloca() : memref<4xf32>
    affine.vector_store %v, %t[0] : memref<4xf32>, vector<4xf32>
    %x = affine.load %t[1] : memref<4xf32>
    affine.store %x, %A[%i] : memref<4xf32>
  }
  return
}
