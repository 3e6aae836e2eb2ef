// The textbook convolution, as six plain loops with channels first. It adds to %out.
func.func @main(%in: memref<64x58x58xf32>, %filter: memref<64x64x3x3xf32>,
                %out: memref<64x56x56xf32>) {
  affine.for %f = 0 to 64 {
    affine.for %oh = 0 to 56 {
      affine.for %ow = 0 to 56 {
        affine.for %c = 0 to 64 {
          affine.for %kh = 0 to 3 {
            affine.for %kw = 0 to 3 {
              %x = affine.load %in[%c, %oh + %kh, %ow + %kw] : memref<64x58x58xf32>
              %w = affine.load %filter[%f, %c, %kh, %kw] : memref<64x64x3x3xf32>
              %old = affine.load %out[%f, %oh, %ow] : memref<64x56x56xf32>
              %product = arith.mulf %x, %w : f32
              %sum = arith.addf %old, %product : f32
              affine.store %sum, %out[%f, %oh, %ow] : memref<64x56x56xf32>
            }
          }
        }
      }
    }
  }
  return
}
