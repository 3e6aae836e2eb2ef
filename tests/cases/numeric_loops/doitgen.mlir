// Each line of A times C, through a buffer that all lines share.
module {
  func.func @kernel(%nr: i32, %nq: i32, %np: i32, %A: memref<?x40x60xf64>, %C: memref<?x60xf64>, %line: memref<?xf64>) {
    %cst = arith.constant 0.000000e+00 : f64
    %0 = arith.index_cast %nr : i32 to index
    %1 = arith.index_cast %nq : i32 to index
    %2 = arith.index_cast %np : i32 to index
    affine.for %r = 0 to %0 {
      affine.for %q = 0 to %1 {
        affine.for %p = 0 to %2 {
          affine.store %cst, %line[%p] : memref<?xf64>
          affine.for %s = 0 to %2 {
            %3 = affine.load %A[%r, %q, %s] : memref<?x40x60xf64>
            %4 = affine.load %C[%s, %p] : memref<?x60xf64>
            %5 = arith.mulf %3, %4 : f64
            %6 = affine.load %line[%p] : memref<?xf64>
            %7 = arith.addf %6, %5 : f64
            affine.store %7, %line[%p] : memref<?xf64>
          }
        }
        affine.for %p = 0 to %2 {
          %8 = affine.load %line[%p] : memref<?xf64>
          affine.store %8, %A[%r, %q, %p] : memref<?x40x60xf64>
        }
      }
    }
    return
  }
}
