// T = alpha A B, then D = T C + beta D.
module {
  func.func @kernel(%ni: i32, %nj: i32, %nk: i32, %nl: i32, %alpha: f64, %beta: f64, %T: memref<?x190xf64>, %A: memref<?x210xf64>, %B: memref<?x190xf64>, %C: memref<?x220xf64>, %D: memref<?x220xf64>) {
    %cst = arith.constant 0.000000e+00 : f64
    %0 = arith.index_cast %ni : i32 to index
    %1 = arith.index_cast %nj : i32 to index
    %2 = arith.index_cast %nk : i32 to index
    %3 = arith.index_cast %nl : i32 to index
    affine.for %i = 0 to %0 {
      affine.for %j = 0 to %1 {
        affine.store %cst, %T[%i, %j] : memref<?x190xf64>
        affine.for %k = 0 to %2 {
          %4 = affine.load %A[%i, %k] : memref<?x210xf64>
          %5 = arith.mulf %alpha, %4 : f64
          %6 = affine.load %B[%k, %j] : memref<?x190xf64>
          %7 = arith.mulf %5, %6 : f64
          %8 = affine.load %T[%i, %j] : memref<?x190xf64>
          %9 = arith.addf %8, %7 : f64
          affine.store %9, %T[%i, %j] : memref<?x190xf64>
        }
      }
    }
    affine.for %i = 0 to %0 {
      affine.for %j = 0 to %3 {
        %10 = affine.load %D[%i, %j] : memref<?x220xf64>
        %11 = arith.mulf %10, %beta : f64
        affine.store %11, %D[%i, %j] : memref<?x220xf64>
        affine.for %k = 0 to %1 {
          %12 = affine.load %T[%i, %k] : memref<?x190xf64>
          %13 = affine.load %C[%k, %j] : memref<?x220xf64>
          %14 = arith.mulf %12, %13 : f64
          %15 = affine.load %D[%i, %j] : memref<?x220xf64>
          %16 = arith.addf %15, %14 : f64
          affine.store %16, %D[%i, %j] : memref<?x220xf64>
        }
      }
    }
    return
  }
}
