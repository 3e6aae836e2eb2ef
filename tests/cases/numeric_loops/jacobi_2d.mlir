// A five-point stencil, from A to B and back.
#map = affine_map<()[s0] -> (s0 - 1)>
module {
  func.func @kernel(%steps: i32, %n: i32, %A: memref<?x250xf64>, %B: memref<?x250xf64>) {
    %cst = arith.constant 2.000000e-01 : f64
    %0 = arith.index_cast %steps : i32 to index
    %1 = arith.index_cast %n : i32 to index
    affine.for %t = 0 to %0 {
      affine.for %i = 1 to #map()[%1] {
        affine.for %j = 1 to #map()[%1] {
          %2 = affine.load %A[%i, %j] : memref<?x250xf64>
          %3 = affine.load %A[%i, %j - 1] : memref<?x250xf64>
          %4 = arith.addf %2, %3 : f64
          %5 = affine.load %A[%i, %j + 1] : memref<?x250xf64>
          %6 = arith.addf %4, %5 : f64
          %7 = affine.load %A[%i + 1, %j] : memref<?x250xf64>
          %8 = arith.addf %6, %7 : f64
          %9 = affine.load %A[%i - 1, %j] : memref<?x250xf64>
          %10 = arith.addf %8, %9 : f64
          %11 = arith.mulf %cst, %10 : f64
          affine.store %11, %B[%i, %j] : memref<?x250xf64>
        }
      }
      affine.for %i = 1 to #map()[%1] {
        affine.for %j = 1 to #map()[%1] {
          %12 = affine.load %B[%i, %j] : memref<?x250xf64>
          %13 = affine.load %B[%i, %j - 1] : memref<?x250xf64>
          %14 = arith.addf %12, %13 : f64
          %15 = affine.load %B[%i, %j + 1] : memref<?x250xf64>
          %16 = arith.addf %14, %15 : f64
          %17 = affine.load %B[%i + 1, %j] : memref<?x250xf64>
          %18 = arith.addf %16, %17 : f64
          %19 = affine.load %B[%i - 1, %j] : memref<?x250xf64>
          %20 = arith.addf %18, %19 : f64
          %21 = arith.mulf %cst, %20 : f64
          affine.store %21, %A[%i, %j] : memref<?x250xf64>
        }
      }
    }
    return
  }
}
