// RUN: convopt-opt %s -p 'conv-select-algorithm{algorithm=im2col target=x86-64-v3}' | filecheck %s --check-prefix=STAGES
// RUN: convopt-opt %s -p 'conv-select-algorithm{algorithm=im2col target=x86-64-v3},convert-conv-to-affine,plan-memory' | filecheck %s --check-prefix=LOOPS
// RUN: convopt-opt %s -p 'conv-select-algorithm{algorithm=im2col target=x86-64-v3},convert-conv-to-affine,auto-schedule{target=x86-64-v3}' | filecheck %s --check-prefix=TILES

!input = tensor<?x?x8xf32, #conv.sizes<[@n, @w]>>
!halved = tensor<?x?x16xf32, #conv.sizes<[@n, (@w + 1) floordiv 2]>>

// The plan is for the nominal sizes, and the loop over all pixels has a product for its length.
// STAGES: conv.kernel @y(%x, %f) algorithm = "im2col" flops = 76800 plan = #conv.gemm<rows = m, columns = f, tile = 6x16
// STAGES-NEXT: conv.window %x[m floordiv ((@w + 1) floordiv 2),
// STAGES-SAME: over (m = ((@w + 1) floordiv 2) * @n, kw = 3, c = 8)

// A kernel is given the sizes that it needs.
// LOOPS-LABEL: func.func private @y(%x: memref<?x?x8xf32>, %f_1: memref<16x8x3xf32>, %size: index, %size_1: index, %size_2: index, %out: memref<?x?x16xf32>)
// LOOPS: %columns = memref.alloca(%size) : memref<?x3x8xf32>
// LOOPS: affine.for %columns_m = 0 to %size {
// LOOPS: affine.load %x[%columns_m floordiv symbol(%size_1), (%columns_m mod symbol(%size_1)) * 2 + %columns_kw - 1, %columns_c]

// Its caller checks the symbols, and computes those sizes and the arena's.
// LOOPS-LABEL: func.func @layers(%x: memref<?x?x8xf32>,
// LOOPS: %n = memref.dim %x
// LOOPS: %w = memref.dim %x
// LOOPS: cf.assert %{{.*}}, "@w must be from 1 to
// LOOPS: %[[WIDTH:[0-9]+]] = arith.floordivsi
// LOOPS: %[[PIXELS:[0-9]+]] = arith.muli %[[WIDTH]], %n
// LOOPS: %arena = memref.alloc(%{{[0-9]+}}) : memref<?xi8>
// LOOPS: %y = memref.view %arena[%{{[0-9]+}}][%n, %[[WIDTH]]] : memref<?xi8> to memref<?x?x16xf32>
// LOOPS: func.call @y(%x, %f, %[[PIXELS]], %[[WIDTH]], %w, %y)

// Scratch shrinks to a fixed block. Full register tiles have constant bounds, and the last a `min`.
// TILES-LABEL: func.func private @y(
// TILES: affine.for %{{.*}}_m_o = 0 to affine_map<()[s0] -> ((s0 + {{[0-9]+}}) floordiv {{[0-9]+}})>()[%size] {
// TILES-NEXT: %columns = memref.alloca() : memref<{{[0-9]+}}x3x8xf32>
// TILES: affine.for %m_i = 0 to 6 {
// TILES-NEXT: affine.for %f_i = 0 to 16 step 8 {
// TILES: affine.for %m_i_t = 0 to min affine_map<(d0, d1)[s0] -> (6, s0 - d0 * {{[0-9]+}} - d1 * 6)>
// TILES-NEXT: affine.for %f_i_t = 0 to 16 step 8 {
// TILES: } {conv.unroll}
// TILES-NEXT: } {conv.unroll}
func.func @layers(%x: !input, %f: tensor<16x8x3xf32>, %g: tensor<16x16x1xf32>) -> !halved
    attributes {conv.symbols = #conv.symbols<@n near 1 from 1, @w near 200 from 1>} {
  %y = conv.convolution %x, %f layout(nwc, fcw) strides [2] pads [1, 1] : !input, tensor<16x8x3xf32>
  %z = conv.convolution %y, %g layout(nwc, fcw) : !halved, tensor<16x16x1xf32>
  return %z : !halved
}
