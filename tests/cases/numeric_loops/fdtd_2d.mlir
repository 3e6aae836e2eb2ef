// Three fields on a staggered grid, each updated from the others.
#map = affine_map<()[s0] -> (s0 - 1)>
module {
  func.func @kernel(%steps: i32, %nx: i32, %ny: i32, %ex: memref<?x240xf64>, %ey: memref<?x240xf64>, %hz: memref<?x240xf64>, %source: memref<?xf64>) {
    %cst = arith.constant 5.000000e-01 : f64
    %cst_0 = arith.constant 7.000000e-01 : f64
    %0 = arith.index_cast %steps : i32 to index
    %1 = arith.index_cast %nx : i32 to index
    %2 = arith.index_cast %ny : i32 to index
    affine.for %t = 0 to %0 {
      affine.for %j = 0 to %2 {
        %3 = affine.load %source[%t] : memref<?xf64>
        affine.store %3, %ey[0, %j] : memref<?x240xf64>
      }
      affine.for %i = 1 to %1 {
        affine.for %j = 0 to %2 {
          %4 = affine.load %ey[%i, %j] : memref<?x240xf64>
          %5 = affine.load %hz[%i, %j] : memref<?x240xf64>
          %6 = affine.load %hz[%i - 1, %j] : memref<?x240xf64>
          %7 = arith.subf %5, %6 : f64
          %8 = arith.mulf %cst, %7 : f64
          %9 = arith.subf %4, %8 : f64
          affine.store %9, %ey[%i, %j] : memref<?x240xf64>
        }
      }
      affine.for %i = 0 to %1 {
        affine.for %j = 1 to %2 {
          %10 = affine.load %ex[%i, %j] : memref<?x240xf64>
          %11 = affine.load %hz[%i, %j] : memref<?x240xf64>
          %12 = affine.load %hz[%i, %j - 1] : memref<?x240xf64>
          %13 = arith.subf %11, %12 : f64
          %14 = arith.mulf %cst, %13 : f64
          %15 = arith.subf %10, %14 : f64
          affine.store %15, %ex[%i, %j] : memref<?x240xf64>
        }
      }
      affine.for %i = 0 to #map()[%1] {
        affine.for %j = 0 to #map()[%2] {
          %16 = affine.load %hz[%i, %j] : memref<?x240xf64>
          %17 = affine.load %ex[%i, %j + 1] : memref<?x240xf64>
          %18 = affine.load %ex[%i, %j] : memref<?x240xf64>
          %19 = arith.subf %17, %18 : f64
          %20 = affine.load %ey[%i + 1, %j] : memref<?x240xf64>
          %21 = arith.addf %19, %20 : f64
          %22 = affine.load %ey[%i, %j] : memref<?x240xf64>
          %23 = arith.subf %21, %22 : f64
          %24 = arith.mulf %cst_0, %23 : f64
          %25 = arith.subf %16, %24 : f64
          affine.store %25, %hz[%i, %j] : memref<?x240xf64>
        }
      }
    }
    return
  }
}
