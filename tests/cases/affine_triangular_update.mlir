// The sum's lower bound depends on the row, and a factor is read from the buffer of the totals.
func.func @main(%weights: memref<24x24xf64>, %rows: memref<24x36xf64>) {
  affine.for %i = 0 to 24 {
    affine.for %j = 0 to 36 {
      affine.for %k = affine_map<(i) -> (i + 1)>(%i) to 24 {
        %w = affine.load %weights[%k, %i] : memref<24x24xf64>
        %below = affine.load %rows[%k, %j] : memref<24x36xf64>
        %old = affine.load %rows[%i, %j] : memref<24x36xf64>
        %term = arith.mulf %w, %below : f64
        %new = arith.addf %old, %term : f64
        affine.store %new, %rows[%i, %j] : memref<24x36xf64>
      }
    }
  }
  return
}
