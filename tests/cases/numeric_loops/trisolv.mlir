// Solves L x = b, for a lower triangular L.
#map = affine_map<(d0) -> (d0)>
module {
  func.func @kernel(%n: i32, %L: memref<?x400xf64>, %x: memref<?xf64>, %b: memref<?xf64>) {
    %0 = arith.index_cast %n : i32 to index
    affine.for %i = 0 to %0 {
      %1 = affine.load %b[%i] : memref<?xf64>
      affine.store %1, %x[%i] : memref<?xf64>
      affine.for %j = 0 to #map(%i) {
        %2 = affine.load %L[%i, %j] : memref<?x400xf64>
        %3 = affine.load %x[%j] : memref<?xf64>
        %4 = arith.mulf %2, %3 : f64
        %5 = affine.load %x[%i] : memref<?xf64>
        %6 = arith.subf %5, %4 : f64
        affine.store %6, %x[%i] : memref<?xf64>
      }
      %7 = affine.load %x[%i] : memref<?xf64>
      %8 = affine.load %L[%i, %i] : memref<?x400xf64>
      %9 = arith.divf %7, %8 : f64
      affine.store %9, %x[%i] : memref<?xf64>
    }
    return
  }
}
