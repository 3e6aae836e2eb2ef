// DEFINE: %{run} = convopt-opt %S/Inputs/nest.mlir --load-pass-plugin=%S/Inputs/passes.py

// Steps work on a loop that the plug-in has built with xDSL's own classes.
// RUN: %{run} --add-loop=trip-count=6 --loop-split="loop=added factor=3" | filecheck %s
// CHECK: affine.for %added_o = 0 to 2 {

// RUN: not %{run} --crash 2>&1 | filecheck %s --check-prefix=CRASH
// CRASH-NOT: Traceback
// CRASH: passes.py:39:16: error: the pass crash failed: KeyError: 'absent'

// RUN: not %{run} --drop-loads 2>&1 | filecheck %s --check-prefix=INVALID
// INVALID: nest.mlir:5:7: error: the pass drop-loads left invalid IR: 'affine.store' uses %x where

// RUN: %{run} --drop-loads --disable-verify | filecheck %s --check-prefix=UNVERIFIED
// UNVERIFIED-NOT: affine.load
// UNVERIFIED: affine.store %x
