// RUN: not convopt-opt %s -p 'conv-select-algorithm{algorithm=fft target=x86-64-v3}' 2>&1 | filecheck %s --check-prefix=NAME
// RUN: not convopt-opt %s -p 'conv-select-algorithm{algorithm=direct tile=2 target=x86-64-v3}' 2>&1 | filecheck %s --check-prefix=NO-TILE
// RUN: not convopt-opt %s -p 'conv-select-algorithm{algorithm=winograd tile=1 target=x86-64-v3}' 2>&1 | filecheck %s --check-prefix=TILE
// RUN: not convopt-opt %s -p 'conv-select-algorithm{target=z80}' 2>&1 | filecheck %s --check-prefix=TARGET
// RUN: not convopt-opt %s -p 'conv-select-algorithm{algorithm=indirect target=x86-64-v3}' 2>&1 | filecheck %s --check-prefix=TABLE
// RUN: not convopt-opt %s -p 'conv-select-algorithm{algorithm=strassen target=x86-64-v3}' 2>&1 | filecheck %s --check-prefix=STRASSEN

// STRASSEN: error: strassen cannot compute this convolution: it needs one group, with at least two channels
// NAME: error: unknown algorithm 'fft'; the algorithms are auto, {{.*}}winograd
// NO-TILE: error: direct has no tile
// TILE: error: {{.*}} at least 2 outputs, not 1
// TARGET: error: unknown target 'z80'; the targets are host, {{.*}}x86-64-v3
// TABLE: error: indirect cannot compute this convolution: its table would have more than
// TABLE-NEXT: note: {{.*}}direct{{.*}} or auto can
func.func @huge(%x: tensor<1x1x20000x20000xf32>, %w: tensor<1x1x3x3xf32>) {
  %y = conv.convolution %x, %w : tensor<1x1x20000x20000xf32>, tensor<1x1x3x3xf32>
  return
}
