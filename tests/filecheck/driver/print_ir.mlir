// DEFINE: %{run} = convopt-opt %S/Inputs/nest.mlir -p 'cse,loop-split{loop=i factor=2}' -o /dev/null
// RUN: %{run} --mlir-print-ir-after-all 2> %t && filecheck %s --check-prefix=ALL < %t
// RUN: %{run} --print-between-passes --mlir-print-ir-after-change 2>&1 | filecheck %s --check-prefix=SPLIT
// RUN: %{run} --mlir-print-ir-after=loop-split 2>&1 | filecheck %s --check-prefix=SPLIT
// RUN: %{run} --mlir-print-ir-before-all -t loops 2>&1 | filecheck %s --check-prefix=BEFORE
// RUN: %{run} --mlir-print-ir-before=cse,loop-split -t loops 2>&1 | filecheck %s --check-prefix=BEFORE
// RUN: %{run} --mlir-timing 2> %t && filecheck %s --check-prefix=TIMING < %t

// ALL: // -----// IR Dump After cse //----- //
// ALL: affine.for %i =
// ALL: // -----// IR Dump After loop-split //----- //
// ALL: affine.for %i_o =

// SPLIT-NOT: cse
// SPLIT: IR Dump After loop-split

// BEFORE: IR Dump Before cse
// BEFORE: IR Dump Before loop-split
// BEFORE: for i in 0..8:

// TIMING:      % (parse)
// TIMING-NEXT: % cse
// TIMING-NEXT: % loop-split
// TIMING-NEXT: % (print)
// TIMING-NEXT: % Total
