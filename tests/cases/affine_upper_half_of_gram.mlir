// The columns start at the diagonal, so no rectangle of rows and columns fits along it.
func.func @main(%features: memref<50x200xf64>, %gram: memref<200x200xf64>) {
  %zero = arith.constant 0.0 : f64
  affine.for %a = 0 to 200 {
    affine.for %b = affine_map<(a) -> (a)>(%a) to 200 {
      affine.store %zero, %gram[%a, %b] : memref<200x200xf64>
      affine.for %p = 0 to 50 {
        %x = affine.load %features[%p, %a] : memref<50x200xf64>
        %y = affine.load %features[%p, %b] : memref<50x200xf64>
        %old = affine.load %gram[%a, %b] : memref<200x200xf64>
        %term = arith.mulf %x, %y : f64
        %new = arith.addf %old, %term : f64
        affine.store %new, %gram[%a, %b] : memref<200x200xf64>
      }
    }
  }
  return
}
