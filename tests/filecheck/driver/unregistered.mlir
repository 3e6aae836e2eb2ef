// RUN: convopt-opt %s --allow-unregistered-dialect -p canonicalize | filecheck %s
// RUN: not convopt-opt %s --allow-unregistered-dialect -t llvm 2>&1 | filecheck %s --check-prefix=NATIVE

// xDSL would take an unregistered op for a constant, and move it out of the loop.
// CHECK: "my.start"
// CHECK-NEXT: scf.for
// CHECK-NEXT: "my.tick"
// CHECK-NEXT: "my.read"
// CHECK-NEXT: memref.store
// NATIVE: error: 'my.start' cannot be executed natively
func.func @main(%A: memref<8xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  "my.start"() : () -> ()
  scf.for %i = %c0 to %c8 step %c1 {
    "my.tick"() : () -> ()
    %x = "my.read"(%i) : (index) -> f32
    memref.store %x, %A[%i] : memref<8xf32>
  }
  return
}
