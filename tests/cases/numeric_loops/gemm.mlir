// C = alpha A B + beta C.
module {
  func.func @kernel(%ni: i32, %nj: i32, %nk: i32, %alpha: f64, %beta: f64, %C: memref<?x220xf64>, %A: memref<?x240xf64>, %B: memref<?x220xf64>) {
    %0 = arith.index_cast %ni : i32 to index
    %1 = arith.index_cast %nj : i32 to index
    %2 = arith.index_cast %nk : i32 to index
    affine.for %i = 0 to %0 {
      affine.for %j = 0 to %1 {
        %3 = affine.load %C[%i, %j] : memref<?x220xf64>
        %4 = arith.mulf %3, %beta : f64
        affine.store %4, %C[%i, %j] : memref<?x220xf64>
      }
      affine.for %k = 0 to %2 {
        affine.for %j = 0 to %1 {
          %5 = affine.load %A[%i, %k] : memref<?x240xf64>
          %6 = arith.mulf %alpha, %5 : f64
          %7 = affine.load %B[%k, %j] : memref<?x220xf64>
          %8 = arith.mulf %6, %7 : f64
          %9 = affine.load %C[%i, %j] : memref<?x220xf64>
          %10 = arith.addf %9, %8 : f64
          affine.store %10, %C[%i, %j] : memref<?x220xf64>
        }
      }
    }
    return
  }
}
