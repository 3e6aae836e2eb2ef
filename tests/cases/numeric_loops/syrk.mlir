// The lower triangle of C = alpha A A' + beta C.
#map = affine_map<(d0) -> (d0 + 1)>
module {
  func.func @kernel(%n: i32, %m: i32, %alpha: f64, %beta: f64, %C: memref<?x240xf64>, %A: memref<?x200xf64>) {
    %0 = arith.index_cast %n : i32 to index
    %1 = arith.index_cast %m : i32 to index
    affine.for %i = 0 to %0 {
      affine.for %j = 0 to #map(%i) {
        %2 = affine.load %C[%i, %j] : memref<?x240xf64>
        %3 = arith.mulf %2, %beta : f64
        affine.store %3, %C[%i, %j] : memref<?x240xf64>
      }
      affine.for %k = 0 to %1 {
        affine.for %j = 0 to #map(%i) {
          %4 = affine.load %A[%i, %k] : memref<?x200xf64>
          %5 = arith.mulf %alpha, %4 : f64
          %6 = affine.load %A[%j, %k] : memref<?x200xf64>
          %7 = arith.mulf %5, %6 : f64
          %8 = affine.load %C[%i, %j] : memref<?x240xf64>
          %9 = arith.addf %8, %7 : f64
          affine.store %9, %C[%i, %j] : memref<?x240xf64>
        }
      }
    }
    return
  }
}
