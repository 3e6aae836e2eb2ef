// A scalar in memory that starts undefined, a triangle, and subscripts that count back from a symbol.
#map = affine_map<(d0) -> (d0 + 1)>
module attributes {dlti.dl_spec = #dlti.dl_spec<i64 = dense<64> : vector<2xi64>, "dlti.endianness" = "little">} {
  func.func @kernel(%n: i32, %x: memref<?xf64>, %y: memref<?xf64>) attributes {llvm.linkage = #llvm.linkage<external>} {
    %zero = arith.constant 0.0 : f64
    %0 = arith.index_cast %n : i32 to index
    %alloca = memref.alloca() : memref<f64>
    %1 = llvm.mlir.undef : f64
    affine.store %1, %alloca[] : memref<f64>
    affine.for %i = 0 to %0 {
      affine.store %zero, %alloca[] : memref<f64>
      affine.for %j = 0 to #map(%i) {
        %2 = affine.load %x[-%j + symbol(%0) - 1] : memref<?xf64>
        %3 = affine.load %alloca[] : memref<f64>
        %4 = arith.addf %3, %2 : f64
        affine.store %4, %alloca[] : memref<f64>
      }
      %5 = affine.load %alloca[] : memref<f64>
      affine.store %5, %y[%i] : memref<?xf64>
    }
    return
  }
}
