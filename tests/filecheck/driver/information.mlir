// RUN: convopt-opt --version | filecheck %s --check-prefix=VERSION
// VERSION: convopt-opt {{[0-9.]+}}, on xDSL 0.75

// RUN: convopt-opt -help | filecheck %s --check-prefix=HELP
// HELP: --split-input-file

// RUN: convopt-opt --list-passes --load-pass-plugin %S/Inputs/passes.py | filecheck %s
// CHECK:      add-loop [trip_count=4]
// CHECK-NEXT:   Put an empty loop first in each function.
// CHECK:      convopt-pipeline [algorithm=auto] [target=host]
// CHECK:      loop-split loop=... factor=... [func=...]
// CHECK:      From xDSL:
// CHECK:      cse
// CHECK-NOT:  lower-affine
