// x1 += A y1 and x2 += A' y2.
module {
  func.func @kernel(%n: i32, %x1: memref<?xf64>, %x2: memref<?xf64>, %y1: memref<?xf64>, %y2: memref<?xf64>, %A: memref<?x400xf64>) {
    %0 = arith.index_cast %n : i32 to index
    affine.for %i = 0 to %0 {
      affine.for %j = 0 to %0 {
        %1 = affine.load %x1[%i] : memref<?xf64>
        %2 = affine.load %A[%i, %j] : memref<?x400xf64>
        %3 = affine.load %y1[%j] : memref<?xf64>
        %4 = arith.mulf %2, %3 : f64
        %5 = arith.addf %1, %4 : f64
        affine.store %5, %x1[%i] : memref<?xf64>
      }
    }
    affine.for %i = 0 to %0 {
      affine.for %j = 0 to %0 {
        %6 = affine.load %x2[%i] : memref<?xf64>
        %7 = affine.load %A[%j, %i] : memref<?x400xf64>
        %8 = affine.load %y2[%j] : memref<?xf64>
        %9 = arith.mulf %7, %8 : f64
        %10 = arith.addf %6, %9 : f64
        affine.store %10, %x2[%i] : memref<?xf64>
      }
    }
    return
  }
}
