// RUN: convopt-opt %s -p 'conv-select-algorithm{algorithm=direct target=x86-64-v3}' | filecheck %s --check-prefixes=CHECK,PLAIN,DIRECT
// RUN: convopt-opt %s -p 'conv-select-algorithm{algorithm=im2col target=x86-64-v3}' | filecheck %s --check-prefixes=CHECK,PLAIN,IM2COL
// RUN: convopt-opt %s -p 'conv-select-algorithm{algorithm=indirect target=x86-64-v3}' | filecheck %s --check-prefixes=CHECK,PLAIN,INDIRECT
// RUN: convopt-opt %s -p 'conv-select-algorithm{algorithm=winograd tile=2 target=x86-64-v3}' | filecheck %s --check-prefixes=CHECK,WINOGRAD
// RUN: convopt-opt %s -p 'conv-select-algorithm{algorithm=spatial-pack target=x86-64-v3}' | filecheck %s --check-prefixes=CHECK,PLAIN,PACK
// RUN: convopt-opt %s -p 'conv-select-algorithm{algorithm=strassen target=x86-64-v3}' | filecheck %s --check-prefixes=CHECK,STRASSEN
// RUN: convopt-opt %s -p 'conv-select-algorithm{algorithm=auto target=x86-64-v3}' | filecheck %s --check-prefixes=CHECK,AUTO

// CHECK-LABEL: func.func @filters_at_run_time
// DIRECT-NEXT: %y = conv.kernel @y(%x, %w) algorithm = "direct" flops = 384 plan = #conv.gemm<rows = ow, columns = f, tile = 4x8, block = 4
// DIRECT-NEXT: %padded = conv.window %x[n, w - 1, c] over (n = 1, w = 6, c = 2)
// DIRECT-NEXT: %weights = conv.window %w[
// DIRECT-NEXT: %sums = conv.contract %padded[n, ow + kw, c], %weights[
// DIRECT-NEXT: conv.elementwise %sums[
// IM2COL-NEXT: %y = conv.kernel @y(%x, %w) algorithm = "im2col" flops = 384 plan = #conv.gemm<rows = m,
// IM2COL-NEXT: %columns = conv.window %x[0, m + kw - 1, c] over (m = 4, kw = 3, c = 2)
// IM2COL-NEXT: %weights = conv.window %w[
// IM2COL-NEXT: %sums = conv.contract %columns[m, kw, c], %weights[
// IM2COL-NEXT: conv.elementwise %sums[
// The table has the input pixel for each output pixel and tap, and -1 for the padding.
// INDIRECT-NEXT: %table = arith.constant dense<{{..}}-1, 0, 1], [0, 1, 2], [1, 2, 3], [2, 3, -1]]>
// INDIRECT-NEXT: %y = conv.kernel @y(%w, %x, %table) algorithm = "indirect"
// INDIRECT-NEXT: %weights = conv.window %w[
// INDIRECT-NEXT: %sums = conv.contract %x[c], %weights[{{.*}}], %table[m, kw]
// INDIRECT-NEXT: conv.elementwise %sums[
// WINOGRAD-NEXT: %y = conv.kernel @y(%x, %w) algorithm = "winograd" flops = 384 plan = #conv.gemm<rows = t,
// WINOGRAD-NEXT: %patches = conv.window %x[0, t * 2 + w - 1, c] over (w = 4, t = 2, c = 2)
// WINOGRAD-NEXT: %patches_w = conv.transform %patches[
// WINOGRAD-NEXT: %weights = conv.window %w[
// WINOGRAD-NEXT: %weights_w = conv.transform %weights[
// WINOGRAD-NEXT: %sums = conv.contract %patches_w[w, t, c], %weights_w[
// WINOGRAD-NEXT: %sums_w = conv.transform %sums[
// WINOGRAD-NEXT: conv.elementwise %sums_w[{{.*}} into [0, t * 2 + w, f]
// PACK-NEXT: %y = conv.kernel @y(%x, %w) algorithm = "spatial-pack" flops = 384 plan = #conv.gemm<rows = ow,
// PACK-NEXT: %packed = conv.window %x[
// PACK-NEXT: %weights = conv.window %w[
// PACK-NEXT: %sums = conv.contract %packed[
// PACK-NEXT: conv.elementwise %sums[
// Seven products for four quarters.
// STRASSEN: conv.transform %patches[{{.*}} : tensor<7x4xf64>
// STRASSEN: conv.transform %weights[{{.*}} : tensor<7x4xf64>
// STRASSEN-NEXT: conv.contract {{.*}} over (q = 7,
// STRASSEN-NEXT: conv.transform %sums[{{.*}} : tensor<4x7xf64>
// AUTO-NOT: conv.convolution
// AUTO: conv.contract
func.func @filters_at_run_time(%x: tensor<1x4x2xf32>, %w: tensor<3x2x8xf32>) -> tensor<1x4x8xf32> {
  %y = conv.convolution %x, %w layout(nwc, wcf) pads [1, 1] : tensor<1x4x2xf32>, tensor<3x2x8xf32>
  return %y : tensor<1x4x8xf32>
}

// Packing and transforming constant filters leaves only a constant.
// CHECK-LABEL: func.func @constant_filters
// CHECK-NOT: %w =
// PLAIN: %weights = arith.constant dense<{{.*}}2.0{{.*}}4.0{{.*}}8.0
// WINOGRAD: %weights_w = arith.constant dense<{{.*}}-2.0{{.*}}7.0{{.*}}3.0{{.*}}8.0
// CHECK: conv.kernel @y{{[_0-9]*}}({{.*}}%weights
// CHECK: conv.contract {{.*}}, %weights
func.func @constant_filters(%x: tensor<1x4x1xf32>) -> tensor<1x2x1xf32> {
  %w = arith.constant dense<[[[2.0]], [[4.0]], [[8.0]]]> : tensor<3x1x1xf32>
  %y = conv.convolution %x, %w layout(nwc, wcf) : tensor<1x4x1xf32>, tensor<3x1x1xf32>
  return %y : tensor<1x2x1xf32>
}

// Each filter reads the channel of its own number, so no channels are summed.
// CHECK-LABEL: func.func @depthwise
// DIRECT: conv.contract %x[n, ow + kw, f], {{.*}} kw = 3) :
// IM2COL: conv.contract %columns[m, kw, f], {{.*}} kw = 3) :
// INDIRECT: conv.contract %x[f], {{.*}} kw = 3) :
// WINOGRAD: conv.contract %patches_w[w, t, f], {{.*}} f = {{[0-9]+}}) :
func.func @depthwise(%x: tensor<1x6x8xf32>, %w: tensor<3x1x8xf32>) -> tensor<1x4x8xf32> {
  %y = conv.convolution %x, %w layout(nwc, wcf) groups 8 : tensor<1x6x8xf32>, tensor<3x1x8xf32>
  return %y : tensor<1x4x8xf32>
}
