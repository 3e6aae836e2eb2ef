// RUN: convopt-opt %s -p 'conv-select-algorithm{algorithm=paired target=x86-64-v4}' | filecheck %s --check-prefix=STAGES
// RUN: convopt-opt %s -p 'conv-select-algorithm{algorithm=paired target=x86-64-v4},convert-conv-to-affine' -t loops | filecheck %s --check-prefix=LOOPS
// RUN: convopt-opt %s -p 'convopt-pipeline{algorithm=paired target=x86-64-v4}' | filecheck %s --check-prefix=SCHEDULE

// The filters are scaled at compile time, so only the stages for the rows are left.
// STAGES: conv.kernel @y({{.*}}) algorithm = "paired" {{.*}} scaled>
// STAGES-NEXT: %row_scales = conv.reduce %x[0, m, c], %x[0, m, c + 2],
// STAGES: %rows = conv.elementwise %x[0, m, c], {{.*}}, %row_scales[m] over (m = 4, kw = 1, c = 6)
// STAGES: %row_pairs = conv.reduce {{.*}} %rows[m, kw, c], %rows[m, kw, c + 2]
// STAGES: %totals = conv.contract %rows[m, kw, step + {{.*}} over (m = 4, f = 2, kw = 1, step = 2, place = 3) paired
// STAGES-NEXT: %sums = conv.elementwise %totals[m, f], %row_pairs[m], %filter_pairs[{{.*}}], %row_scales[m], %filter_scales[

// A step has two products for three channels.
// LOOPS: for step in 0..2:
// LOOPS-NEXT: [[A:t_[0-9]+]] = rows[m, kw, step] + weights[0, kw, step, 1, f]
// LOOPS-NEXT: [[B:t_[0-9]+]] = rows[m, kw, step + 2] + weights[0, kw, step, 0, f]
// LOOPS-NEXT: totals[m, f] = totals[m, f] + rows[m, kw, step + 4] * weights[0, kw, step, 2, f]
// LOOPS-NEXT: totals[m, f] = totals[m, f] + [[A]] * [[B]]

// SCHEDULE: conv.schedule = "{{.*}}loop-fuse-at{buffer=rows loop=out_m_o
// SCHEDULE: vector.fma
func.func @pointwise(%x: tensor<1x4x6xf32>) -> tensor<1x4x2xf32> {
  %w = arith.constant dense<[[[1.0, -2.0], [3.0, 1.0], [-1.0, 2.0], [2.0, 2.0], [1.0, -3.0], [-2.0, 1.0]]]> : tensor<1x6x2xf32>
  %y = conv.convolution %x, %w layout(nwc, wcf) : tensor<1x4x6xf32>, tensor<1x6x2xf32>
  return %y : tensor<1x4x2xf32>
}
