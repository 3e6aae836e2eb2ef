// t = A x and y = A' t, in one pass over A.
module {
  func.func @kernel(%m: i32, %n: i32, %A: memref<?x410xf64>, %x: memref<?xf64>, %y: memref<?xf64>, %t: memref<?xf64>) {
    %cst = arith.constant 0.000000e+00 : f64
    %0 = arith.index_cast %m : i32 to index
    %1 = arith.index_cast %n : i32 to index
    affine.for %i = 0 to %1 {
      affine.store %cst, %y[%i] : memref<?xf64>
    }
    affine.for %i = 0 to %0 {
      affine.store %cst, %t[%i] : memref<?xf64>
      affine.for %j = 0 to %1 {
        %2 = affine.load %t[%i] : memref<?xf64>
        %3 = affine.load %A[%i, %j] : memref<?x410xf64>
        %4 = affine.load %x[%j] : memref<?xf64>
        %5 = arith.mulf %3, %4 : f64
        %6 = arith.addf %2, %5 : f64
        affine.store %6, %t[%i] : memref<?xf64>
      }
      affine.for %j = 0 to %1 {
        %7 = affine.load %y[%j] : memref<?xf64>
        %8 = affine.load %A[%i, %j] : memref<?x410xf64>
        %9 = affine.load %t[%i] : memref<?xf64>
        %10 = arith.mulf %8, %9 : f64
        %11 = arith.addf %7, %10 : f64
        affine.store %11, %y[%j] : memref<?xf64>
      }
    }
    return
  }
}
