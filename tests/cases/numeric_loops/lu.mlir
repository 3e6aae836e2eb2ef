// LU decomposition in place, with no pivoting.
#map = affine_map<(d0) -> (d0)>
module {
  func.func @kernel(%n: i32, %A: memref<?x400xf64>) {
    %0 = arith.index_cast %n : i32 to index
    affine.for %i = 0 to %0 {
      affine.for %j = 0 to #map(%i) {
        affine.for %k = 0 to #map(%j) {
          %1 = affine.load %A[%i, %k] : memref<?x400xf64>
          %2 = affine.load %A[%k, %j] : memref<?x400xf64>
          %3 = arith.mulf %1, %2 : f64
          %4 = affine.load %A[%i, %j] : memref<?x400xf64>
          %5 = arith.subf %4, %3 : f64
          affine.store %5, %A[%i, %j] : memref<?x400xf64>
        }
        %6 = affine.load %A[%j, %j] : memref<?x400xf64>
        %7 = affine.load %A[%i, %j] : memref<?x400xf64>
        %8 = arith.divf %7, %6 : f64
        affine.store %8, %A[%i, %j] : memref<?x400xf64>
      }
      affine.for %j = #map(%i) to %0 {
        affine.for %k = 0 to #map(%i) {
          %9 = affine.load %A[%i, %k] : memref<?x400xf64>
          %10 = affine.load %A[%k, %j] : memref<?x400xf64>
          %11 = arith.mulf %9, %10 : f64
          %12 = affine.load %A[%i, %j] : memref<?x400xf64>
          %13 = arith.subf %12, %11 : f64
          affine.store %13, %A[%i, %j] : memref<?x400xf64>
        }
      }
    }
    return
  }
}
