// C = alpha A B + beta C, in the form that Polygeist gives PolyBench's gemm.
module attributes {dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<i8, dense<8> : vector<2xi32>>, #dlti.dl_entry<!llvm.ptr<270>, dense<32> : vector<4xi32>>, #dlti.dl_entry<f80, dense<128> : vector<2xi32>>, #dlti.dl_entry<"dlti.stack_alignment", 128 : i32>, #dlti.dl_entry<"dlti.endianness", "little">>, llvm.data_layout = "e-m:e-p270:32:32-i64:64-f80:128-n8:16:32:64-S128", llvm.target_triple = "x86_64-unknown-linux-gnu", "polygeist.target-cpu" = "x86-64"} {
  func.func @kernel_gemm(%ni: i32, %nj: i32, %nk: i32, %alpha: f64, %beta: f64, %C: memref<?x25xf64>, %A: memref<?x30xf64>, %B: memref<?x25xf64>) attributes {llvm.linkage = #llvm.linkage<external>} {
    %0 = arith.index_cast %nj : i32 to index
    %1 = arith.index_cast %ni : i32 to index
    affine.for %i = 0 to %1 {
      affine.for %j = 0 to %0 {
        %3 = affine.load %C[%i, %j] : memref<?x25xf64>
        %4 = arith.mulf %3, %beta : f64
        affine.store %4, %C[%i, %j] : memref<?x25xf64>
      }
      %2 = arith.index_cast %nk : i32 to index
      affine.for %k = 0 to %2 {
        affine.for %j = 0 to %0 {
          %3 = affine.load %A[%i, %k] : memref<?x30xf64>
          %4 = arith.mulf %alpha, %3 : f64
          %5 = affine.load %B[%k, %j] : memref<?x25xf64>
          %6 = arith.mulf %4, %5 : f64
          %7 = affine.load %C[%i, %j] : memref<?x25xf64>
          %8 = arith.addf %7, %6 : f64
          affine.store %8, %C[%i, %j] : memref<?x25xf64>
        }
      }
    }
    return
  }
}
