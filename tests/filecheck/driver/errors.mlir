// RUN: not convopt-opt %s --loop-tiel 2>&1 | filecheck %s --check-prefix=FLAG
// FLAG: error: unknown flag or pass '--loop-tiel'; did you mean '--loop-tile'?

// RUN: not convopt-opt %s -t wasm 2>&1 | filecheck %s --check-prefix=USAGE
// USAGE: error: argument -t/--target: invalid choice: 'wasm'
// USAGE-NEXT: note: convopt-opt --help lists the options

// RUN: not convopt-opt %s --lower-affine 2>&1 | filecheck %s --check-prefix=WITHHELD
// WITHHELD: error: the pass 'lower-affine' is not offered:

// RUN: not convopt-opt %s --mlir-print-ir-after=cses 2>&1 | filecheck %s --check-prefix=PASS
// PASS: error: unknown pass 'cses'; did you mean 'cse'?

// RUN: not convopt-opt %t.absent 2>&1 | filecheck %s --check-prefix=INPUT
// INPUT: error: cannot read {{.*}}.absent: No such file or directory

// RUN: not convopt-opt %s -o %t.absent/out.mlir 2>&1 | filecheck %s --check-prefix=OUTPUT
// OUTPUT: error: cannot write {{.*}}out.mlir: No such file or directory

// RUN: echo '  arith.frobnicate' | not convopt-opt 2>&1 | filecheck %s --check-prefix=SYNTAX
// SYNTAX: <stdin>:1:3: error: unknown operation 'arith.frobnicate'
