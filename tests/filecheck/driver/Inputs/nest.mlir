func.func @copy.rows(%A: memref<8x8xf32>, %B: memref<8x8xf32>) {
  affine.for %i = 0 to 8 {
    affine.for %0 = 0 to 8 {
      %x = affine.load %A[%i, %0] : memref<8x8xf32>
      affine.store %x, %B[%i, %0] : memref<8x8xf32>
    }
  }
  return
}
