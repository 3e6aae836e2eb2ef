// RUN: convopt-opt %{cases}/linalg_conv_nhwc_hwcf_pad_fill.mlir -o /dev/null --mlir-print-ir-after-all \
// RUN:   --convopt-pipeline="algorithm=im2col target=x86-64-v3" 2>&1 | filecheck %s

// CHECK: IR Dump After convert-linalg-to-conv
// CHECK: IR Dump After conv-fuse-epilogue
// CHECK: IR Dump After conv-select-algorithm
// CHECK: conv.kernel {{.*}} algorithm = "im2col"
// CHECK: IR Dump After conv-fuse-kernels
// CHECK: IR Dump After convert-conv-to-affine
// CHECK: IR Dump After auto-schedule

// With nothing to do, no part of it fails.
// RUN: convopt-opt %s -p convopt-pipeline | filecheck %s --check-prefix=EMPTY
// EMPTY:      builtin.module {
// EMPTY-NEXT: }
