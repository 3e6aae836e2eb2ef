// Centres the columns of data, and fills both halves of their covariance.
#map = affine_map<(d0) -> (d0)>
module {
  func.func @kernel(%m: i32, %n: i32, %count: f64, %data: memref<?x240xf64>, %cov: memref<?x240xf64>, %mean: memref<?xf64>) {
    %cst = arith.constant 0.000000e+00 : f64
    %cst_0 = arith.constant 1.000000e+00 : f64
    %0 = arith.index_cast %m : i32 to index
    %1 = arith.index_cast %n : i32 to index
    affine.for %j = 0 to %0 {
      affine.store %cst, %mean[%j] : memref<?xf64>
      affine.for %i = 0 to %1 {
        %2 = affine.load %data[%i, %j] : memref<?x240xf64>
        %3 = affine.load %mean[%j] : memref<?xf64>
        %4 = arith.addf %3, %2 : f64
        affine.store %4, %mean[%j] : memref<?xf64>
      }
      %5 = affine.load %mean[%j] : memref<?xf64>
      %6 = arith.divf %5, %count : f64
      affine.store %6, %mean[%j] : memref<?xf64>
    }
    affine.for %i = 0 to %1 {
      affine.for %j = 0 to %0 {
        %7 = affine.load %mean[%j] : memref<?xf64>
        %8 = affine.load %data[%i, %j] : memref<?x240xf64>
        %9 = arith.subf %8, %7 : f64
        affine.store %9, %data[%i, %j] : memref<?x240xf64>
      }
    }
    affine.for %i = 0 to %0 {
      affine.for %j = #map(%i) to %0 {
        affine.store %cst, %cov[%i, %j] : memref<?x240xf64>
        affine.for %k = 0 to %1 {
          %10 = affine.load %data[%k, %i] : memref<?x240xf64>
          %11 = affine.load %data[%k, %j] : memref<?x240xf64>
          %12 = arith.mulf %10, %11 : f64
          %13 = affine.load %cov[%i, %j] : memref<?x240xf64>
          %14 = arith.addf %13, %12 : f64
          affine.store %14, %cov[%i, %j] : memref<?x240xf64>
        }
        %15 = arith.subf %count, %cst_0 : f64
        %16 = affine.load %cov[%i, %j] : memref<?x240xf64>
        %17 = arith.divf %16, %15 : f64
        affine.store %17, %cov[%i, %j] : memref<?x240xf64>
        %18 = affine.load %cov[%i, %j] : memref<?x240xf64>
        affine.store %18, %cov[%j, %i] : memref<?x240xf64>
      }
    }
    return
  }
}
