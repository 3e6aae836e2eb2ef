// Each element becomes the mean of two neighbours that the sweep has just written.
func.func @main(%A: memref<8x10xf32>) {
  %half = arith.constant 0.5 : f32
  affine.for %i = 1 to 8 {
    affine.for %j = 1 to 9 {
      %above = affine.load %A[%i - 1, %j + 1] : memref<8x10xf32>
      %before = affine.load %A[%i, %j - 1] : memref<8x10xf32>
      %both = arith.addf %above, %before : f32
      %mean = arith.mulf %both, %half : f32
      affine.store %mean, %A[%i, %j] : memref<8x10xf32>
    }
  }
  return
}
