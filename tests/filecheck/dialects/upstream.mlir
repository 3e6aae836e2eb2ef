// MLIR reads what convopt prints, in both forms, and the other way round.
// REQUIRES: mlir
// RUN: convopt-opt %S/loops.mlir | mlir-opt-22 --mlir-print-op-generic | convopt-opt | filecheck %s --check-prefix=LOOPS
// RUN: convopt-opt %S/loops.mlir --mlir-print-op-generic | mlir-opt-22 | convopt-opt | filecheck %s --check-prefix=LOOPS
// RUN: convopt-opt %S/linalg.mlir | mlir-opt-22 --mlir-print-op-generic | convopt-opt | filecheck %s --check-prefix=LINALG
// RUN: convopt-opt %S/linalg.mlir --mlir-print-op-generic | mlir-opt-22 | convopt-opt | filecheck %s --check-prefix=LINALG

// LOOPS: affine.prefetch
// LOOPS: {conv.parallel}
// LINALG: cast_unsigned
// LINALG: linalg.quantized_matmul
