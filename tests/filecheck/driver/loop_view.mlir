// RUN: convopt-opt %s -t loops -p 'loop-unroll{loop=unrolled}' | filecheck %s --match-full-lines

// CHECK:      func matmul(A: f32[7, 5], B: f32[5, 8], C: f32[7, 8]):
// CHECK-NEXT:   parallel for i in 0..7:
// CHECK-NEXT:     for j in max(0, i - 2)..8 step 2:
// CHECK-NEXT:       for k in 0..5:
// CHECK-NEXT:         C[i, j] = C[i, j] + A[i, k] * B[k, j]
func.func @matmul(%A: memref<7x5xf32>, %B: memref<5x8xf32>, %C: memref<7x8xf32>) {
  affine.for %i = 0 to 7 {
    affine.for %j = max affine_map<(i) -> (0, i - 2)>(%i) to 8 step 2 {
      affine.for %k = 0 to 5 {
        %a = affine.load %A[%i, %k] : memref<7x5xf32>
        %b = affine.load %B[%k, %j] : memref<5x8xf32>
        %c = affine.load %C[%i, %j] : memref<7x8xf32>
        %product = arith.mulf %a, %b : f32
        %sum = arith.addf %c, %product : f32
        affine.store %sum, %C[%i, %j] : memref<7x8xf32>
      }
    }
  } {conv.parallel}
  return
}

// A load does not move past a store, and parentheses keep the order of operations.
// CHECK:      func swap(A: f32[2], s: f32):
// CHECK-NEXT:   first = A[0]
// CHECK-NEXT:   A[0] = A[1]
// CHECK-NEXT:   A[1] = (s - (first + 0.5)) * s
func.func @swap(%A: memref<2xf32>, %s: f32) {
  %half = arith.constant 0.5 : f32
  %first = affine.load %A[0] : memref<2xf32>
  %second = affine.load %A[1] : memref<2xf32>
  affine.store %second, %A[0] : memref<2xf32>
  %sum = arith.addf %first, %half : f32
  %rest = arith.subf %s, %sum : f32
  %scaled = arith.mulf %rest, %s : f32
  affine.store %scaled, %A[1] : memref<2xf32>
  return
}

// CHECK:      func control(A: f32[2], s: f32):
// CHECK-NEXT:   tile = alloca f32[8]
// CHECK-NEXT:   a = s
// CHECK-NEXT:   b = s
// CHECK-NEXT:   for i in 0..4:
// CHECK-NEXT:     if i - 1 >= 0 and i mod 2 == 0:
// CHECK-NEXT:       tile[i:+4] = splat(a)
// CHECK-NEXT:     else:
// CHECK-NEXT:       swap(A, b)
// CHECK-NEXT:     a, b = b, max(a, b)
// CHECK-NEXT:   return b
func.func @control(%A: memref<2xf32>, %s: f32) -> f32 {
  %tile = memref.alloca() : memref<8xf32>
  %last:2 = affine.for %i = 0 to 4 iter_args(%a = %s, %b = %s) -> (f32, f32) {
    affine.if affine_set<(i) : (i >= 1, i mod 2 == 0)>(%i) {
      %lanes = vector.broadcast %a : f32 to vector<4xf32>
      affine.vector_store %lanes, %tile[%i] : memref<8xf32>, vector<4xf32>
    } else {
      func.call @swap(%A, %b) : (memref<2xf32>, f32) -> ()
    }
    %greater = arith.maximumf %a, %b : f32
    affine.yield %b, %greater : f32, f32
  }
  return %last#1 : f32
}

// CHECK:      func long(A: f32[40], s: f32):
// CHECK-NEXT:   A[0] = s
// CHECK-NEXT:   A[1] = s
// CHECK-NEXT:   A[2] = s
// CHECK-NEXT:   ... 36 more like these
// CHECK-NEXT:   A[39] = s
func.func @long(%A: memref<40xf32>, %s: f32) {
  affine.for %unrolled = 0 to 40 {
    affine.store %s, %A[%unrolled] : memref<40xf32>
  }
  return
}
