// RUN: convopt-opt %s -p 'conv-select-algorithm{algorithm=direct target=x86-64-v3},convert-conv-to-affine,auto-schedule{target=x86-64-v3}' --verify-diagnostics | filecheck %s
// RUN: not convopt-opt %s -p 'auto-schedule{target=z80}' 2>&1 | filecheck %s --check-prefix=TARGET

// TARGET: error: unknown target 'z80'; the targets are host, {{.*}}x86-64-v3

// CHECK-LABEL: func.func private @layer
// CHECK-SAME: conv.schedule = "{{.*}}loop-vectorize{{.*}}loop-parallelize
// CHECK: vector.fma {{.*}} : vector<8xf32>
// CHECK: arith.maximumf {{.*}} : vector<8xf32>
// CHECK: } {conv.parallel}
func.func @network(%x: tensor<1x16x16x32xf32>, %w: tensor<3x3x32x64xf32>) -> tensor<1x14x14x64xf32> {
  %layer = conv.convolution %x, %w layout(nhwc, hwcf) activation(relu) : tensor<1x16x16x32xf32>, tensor<3x3x32x64xf32>
  return %layer : tensor<1x14x14x64xf32>
}

// The sums stay in a tile of their own until the reduction ends.
// CHECK-LABEL: func.func @matmul
// CHECK: affine.vector_load %C[
// CHECK: vector.fma {{.*}} : vector<8xf32>
// CHECK-NEXT: affine.vector_store %{{.*}}, %C_tile[
// CHECK: affine.vector_store %{{.*}}, %C[
func.func @matmul(%A: memref<48x32xf32>, %B: memref<32x48xf32>, %C: memref<48x48xf32>) {
  affine.for %i = 0 to 48 {
    affine.for %j = 0 to 48 {
      affine.for %k = 0 to 32 {
        %a = affine.load %A[%i, %k] : memref<48x32xf32>
        %b = affine.load %B[%k, %j] : memref<32x48xf32>
        %c = affine.load %C[%i, %j] : memref<48x48xf32>
        %product = arith.mulf %a, %b : f32
        %sum = arith.addf %c, %product : f32
        affine.store %sum, %C[%i, %j] : memref<48x48xf32>
      }
    }
  }
  return
}

// CHECK-LABEL: func.func @negate
// CHECK-SAME: conv.schedule = "loop-vectorize{loop=j
// CHECK: arith.negf {{.*}} : vector<8xf32>
func.func @negate(%A: memref<4x64xf32>) {
  affine.for %i = 0 to 4 {
    affine.for %j = 0 to 64 {
      %a = affine.load %A[%i, %j] : memref<4x64xf32>
      %minus = arith.negf %a : f32
      affine.store %minus, %A[%i, %j] : memref<4x64xf32>
    }
  }
  return
}

// CHECK-LABEL: func.func @recurrence
// CHECK-NOT: vector
// CHECK: arith.mulf %a, %a : f32
func.func @recurrence(%A: memref<64xf32>) {
  // expected-remark @+1 {{this nest is not fully scheduled: cannot vectorize %i}}
  affine.for %i = 1 to 64 {
    %a = affine.load %A[%i - 1] : memref<64xf32>
    %square = arith.mulf %a, %a : f32
    affine.store %square, %A[%i] : memref<64xf32>
  }
  return
}

// Undoing a refused recipe restores all blocks, and the branches between them.
// CHECK-LABEL: func.func @two_blocks
// CHECK: cf.br ^[[END:[a-z0-9_]+]]
// CHECK-NEXT: ^[[END]]:
// CHECK-NEXT: return
// CHECK-NEXT: }
func.func @two_blocks(%A: memref<64xf32>) {
  // expected-remark @+1 {{this nest is not fully scheduled: cannot vectorize %i}}
  affine.for %i = 1 to 64 {
    %a = affine.load %A[%i - 1] : memref<64xf32>
    %square = arith.mulf %a, %a : f32
    affine.store %square, %A[%i] : memref<64xf32>
  }
  cf.br ^end
^end:
  return
}

// CHECK-LABEL: func.func @shift_right
// CHECK-NOT: vector
// CHECK: return
func.func @shift_right(%from: memref<64xf32>, %to: memref<64xf32>) {
  affine.for %i = 1 to 64 {
    %a = affine.load %from[%i - 1] : memref<64xf32>
    affine.store %a, %to[%i] : memref<64xf32>
  }
  return
}
func.func @shift_in_place(%A: memref<64xf32>) {
  // expected-remark @+1 {{@shift_right is not scheduled: this call lets @shift_right reach one buffer under two names}}
  func.call @shift_right(%A, %A) : (memref<64xf32>, memref<64xf32>) -> ()
  return
}
