// Each spelling asks for the same passes in the same order.
// RUN: convopt-opt %S/Inputs/nest.mlir -p 'loop-tile{loops=i,0 sizes=4,2},loop-shift{loop=i_i offset=-3}' -o %t
// RUN: filecheck %s < %t
// RUN: convopt-opt --loop-tile="loops=i,0 sizes=4,2" -loop-shift='loop=%%i_i offset=-3 func=copy.rows' %S/Inputs/nest.mlir | diff %t -
// RUN: convopt-opt - --loop-tile="loops={i,0} sizes=4,2" --passes 'loop-shift{loop="i_i" offset=-3}' --cse -t mlir -o - < %S/Inputs/nest.mlir | diff %t -
// RUN: convopt-opt -pass-pipeline='builtin.module( func.func(loop-tile{loops=i,0 sizes=4,2}, loop-shift{loop=i_i offset=-3}), dce)' --verify-each --mlir-print-local-scope < %S/Inputs/nest.mlir | diff %t -

// CHECK:      affine.for %i_o = 0 to 2 {
// CHECK-NEXT:   affine.for %{{.*}}0_o = 0 to 4 {
// CHECK-NEXT:     affine.for %i_i = -3 to 1 {
