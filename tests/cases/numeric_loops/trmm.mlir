// B = alpha A' B in place, for a lower triangular A with ones on its diagonal.
#map = affine_map<(d0) -> (d0 + 1)>
module {
  func.func @kernel(%m: i32, %n: i32, %alpha: f64, %A: memref<?x200xf64>, %B: memref<?x240xf64>) {
    %0 = arith.index_cast %m : i32 to index
    %1 = arith.index_cast %n : i32 to index
    affine.for %i = 0 to %0 {
      affine.for %j = 0 to %1 {
        affine.for %k = #map(%i) to %0 {
          %2 = affine.load %A[%k, %i] : memref<?x200xf64>
          %3 = affine.load %B[%k, %j] : memref<?x240xf64>
          %4 = arith.mulf %2, %3 : f64
          %5 = affine.load %B[%i, %j] : memref<?x240xf64>
          %6 = arith.addf %5, %4 : f64
          affine.store %6, %B[%i, %j] : memref<?x240xf64>
        }
        %7 = affine.load %B[%i, %j] : memref<?x240xf64>
        %8 = arith.mulf %alpha, %7 : f64
        affine.store %8, %B[%i, %j] : memref<?x240xf64>
      }
    }
    return
  }
}
