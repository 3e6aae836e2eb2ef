// RUN: convopt-opt %s | convopt-opt | filecheck %s
// RUN: convopt-opt %s --mlir-print-op-generic | convopt-opt | filecheck %s
// RUN: convopt-opt %s -t loops | filecheck %s --check-prefix=VIEW

// The expressions are printed as mlir-opt prints them.
// CHECK: index.cmp slt(%three, %n)
// CHECK: affine.parallel (%i, %j) = (max(0, symbol(%n) - 4), 0) to (min(%n, 10), symbol(%n) ceildiv 2) step (2, 1) reduce ("addf") -> (f32) {
// CHECK-NEXT: affine.linearize_index disjoint [%i, %j] by (4, %n) : index
// CHECK-NEXT: affine.delinearize_index %l into (%n) : index, index
// CHECK-NEXT: affine.load %A[%i * -2 - (%j floordiv 2) * 3 + %i * symbol(%n) - (%i + %j) ceildiv symbol(%n) + 3]
// CHECK-NEXT: affine.load %A[-(%i + %j) - (%j mod 3 + 1) * 2 + %n + 1]
// CHECK-NEXT: affine.apply affine_map<(d0)[s0, s1] -> (d0 mod s0 + d0 * (s1 + 1))>(%i)[%n, %n]
// CHECK: scf.parallel (%k) = (%three) to (%n) step (%three) init (%x) -> (f32) {
// CHECK: scf.forall (%p, %q) in (%n, 2) {
// VIEW: func f(n: index, A: f32[?], x: f32):
func.func @f(%n: index, %A: memref<?xf32>, %x: f32) {
  %three = index.constant 3
  %less = index.cmp slt(%three, %n)
  %r = affine.parallel (%i, %j) = (max(0, symbol(%n) - 4), 0) to (min(%n, 10), symbol(%n) ceildiv 2) step (2, 1) reduce ("addf") -> f32 {
    %l = affine.linearize_index disjoint [%i, %j] by (4, %n) : index
    %d:2 = affine.delinearize_index %l into (%n) : index, index
    %v = affine.load %A[-2 * %i + 3 - (%j floordiv 2) * 3 + symbol(%n) * %i - (%i + %j) ceildiv symbol(%n)] : memref<?xf32>
    %w = affine.load %A[-(%i + %j) - 2 * (%j mod 3 + 1) + 1 + %n] : memref<?xf32>
    %a = affine.apply affine_map<(d0)[s0, s1] -> (d0 mod s0 + (s1 + 1) * d0)>(%i)[%n, %n]
    affine.yield %v : f32
  }
  %t = scf.parallel (%k) = (%three) to (%n) step (%three) init (%x) -> f32 {
    scf.reduce(%x : f32) {
    ^bb0(%lhs: f32, %rhs: f32):
      scf.reduce.return %lhs : f32
    }
  }
  scf.forall (%p, %q) in (%n, 2) {
  }
  return
}
