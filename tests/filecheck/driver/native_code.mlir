// RUN: convopt-opt %s --loop-vectorize="loop=i width=4" -t llvm | filecheck %s --check-prefix=LLVM
// LLVM: fadd {{.*}}<4 x float>

// RUN: convopt-opt %s --loop-vectorize="loop=i width=4" -t asm | filecheck %s --check-prefix=ASM
// ASM: {{addps|fadd}}

// RUN: convopt-opt %s -p 'auto-schedule{target=aarch64+dotprod}' -t asm | filecheck %s --check-prefix=NEON
// RUN: convopt-opt %s --loop-vectorize="loop=i width=4" -t asm --cpu aarch64 | filecheck %s --check-prefix=NEON
// NEON: fadd v{{[0-9]+}}.4s

// RUN: convopt-opt %s -t llvm --cpu aarch64 | filecheck %s --check-prefix=TRIPLE
// TRIPLE: target triple = "aarch64-unknown-linux-gnu"

func.func @main(%a: memref<64xf32>, %b: memref<64xf32>) {
  affine.for %i = 0 to 64 {
    %x = affine.load %a[%i] : memref<64xf32>
    %y = affine.load %b[%i] : memref<64xf32>
    %sum = arith.addf %x, %y : f32
    affine.store %sum, %b[%i] : memref<64xf32>
  }
  return
}
