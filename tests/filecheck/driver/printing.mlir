// RUN: convopt-opt %s --allow-unregistered-dialect --mlir-elide-elementsattrs-if-larger=2 --mlir-print-debuginfo | filecheck %s
// RUN: convopt-opt %s --allow-unregistered-dialect --print-op-generic | filecheck %s --check-prefix=GENERIC
// RUN: not convopt-opt %s 2>&1 | filecheck %s --check-prefix=UNKNOWN

%small = arith.constant dense<[1, 2]> : tensor<2xi8>
%large = arith.constant dense<[1, 2, 3]> : tensor<3xi8>
"other.op"() : () -> ()

// CHECK: dense<[1, 2]> : tensor<2xi8> loc("{{.*}}printing.mlir":5:1)
// CHECK: dense_resource<__elided__> : tensor<3xi8>
// CHECK: "other.op"()
// GENERIC: "arith.constant"() <{value = dense<[1, 2]> : tensor<2xi8>}>
// UNKNOWN: printing.mlir:7:1: error: unknown operation 'other.op'
