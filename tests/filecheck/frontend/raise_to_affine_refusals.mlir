// RUN: convopt-opt %s --split-input-file --verify-diagnostics -p 'raise-to-affine,loop-split{loop=k factor=2}'

func.func @strided(%n: index, %step: index) {
  // expected-error @+1 {{the loop %k is an 'scf.for', but the steps take only 'affine.for'}}
  scf.for %k = %step to %n step %step {
  }
  return
}

// -----

func.func @square(%A: memref<4x4xf32>, %i: index, %zero: f32) {
  // expected-error @+1 {{vectors must have one dimension}}
  %v = vector.transfer_read %A[%i, %i], %zero : memref<4x4xf32>, vector<2x2xf32>
  return
}
