// RUN: convopt-opt %s | convopt-opt | filecheck %s

// A hexadecimal float is a bit pattern.
// CHECK: dense<0xff800000> : tensor<2xf32>
%lowest = arith.constant dense<0xFF800000> : tensor<2xf32>
// CHECK-NEXT: dense<[0.000000e+00, -0.000000e+00]> : tensor<2xf32>
%zeros = arith.constant dense<[0.0, -0.0]> : tensor<2xf32>
// One resource may be used twice.
// CHECK-NEXT: dense<[1, 2, 3]> : tensor<3xi8>
// CHECK-NEXT: dense<[1, 2, 3]> : tensor<3xi8>
%first = arith.constant dense_resource<bytes> : tensor<3xi8>
%second = arith.constant dense_resource<bytes> : tensor<3xi8>

{-# dialect_resources: { builtin: { bytes: "0x04000000010203" } } #-}
