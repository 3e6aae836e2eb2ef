// RUN: convopt-opt %s | convopt-opt | filecheck %s
// RUN: convopt-opt %s --mlir-print-op-generic | convopt-opt | filecheck %s

!m = tensor<4x4xf32>

// CHECK-LABEL: @named
func.func @named(%a: !m, %bytes: tensor<4x4xi8>, %x: tensor<1x4x2xf32>, %k: tensor<2xf32>, %y: tensor<1x2x2xf32>, %row: tensor<4xf32>) {
  // CHECK-NEXT: linalg.pooling_nwc_min {strides = dense<2> : vector<1xi64>} ins(%x, %k : tensor<1x4x2xf32>, tensor<2xf32>) outs(%y : tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
  %0 = linalg.pooling_nwc_min {strides = dense<2> : vector<1xi64>}
      ins(%x, %k : tensor<1x4x2xf32>, tensor<2xf32>) outs(%y : tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
  // CHECK-NEXT: linalg.matmul ins(%a, %a : tensor<4x4xf32>, tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
  %1 = linalg.matmul ins(%a, %a : !m, !m) outs(%a : !m) -> !m
  // CHECK-NEXT: linalg.matmul indexing_maps = [affine_map<(d0, d1, d2) -> (d2, d0)>, {{.*}}] {cast = #linalg.type_fn<cast_unsigned>} ins(%bytes, %a
  %2 = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]
      {cast = #linalg.type_fn<cast_unsigned>} ins(%bytes, %a : tensor<4x4xi8>, !m) outs(%a : !m) -> !m
  // CHECK-NEXT: linalg.reduce ins(%a
  // CHECK-SAME: (%[[IN:[0-9]+]]: f32, %[[OUT:[0-9]+]]: f32) {
  // CHECK-NEXT: arith.subf %[[OUT]], %[[IN]] : f32
  %3 = linalg.reduce { arith.subf } ins(%a : !m) outs(%row : tensor<4xf32>) dimensions = [1]
  // CHECK: linalg.generic {{.*}} iterator_types = ["parallel", "parallel"], doc = "swap"} outs(%a, %a : {{.*}}) attrs = {{ *}}{kept} {
  // CHECK: } -> (tensor<4x4xf32>, tensor<4x4xf32>)
  %4:2 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j, i)>],
                         iterator_types = ["parallel", "parallel"], doc = "swap"} outs(%a, %a : !m, !m) attrs = {kept} {
  ^bb0(%p: f32, %q: f32):
    linalg.yield %q, %p : f32, f32
  } -> (!m, !m)
  return
}

// CHECK-LABEL: @quantized
// CHECK-NEXT: linalg.quantized_matmul ins(%a, %a, %zero, %zero : tensor<4x4xi8>, tensor<4x4xi8>, i32, i32)
func.func @quantized(%a: tensor<4x4xi8>, %zero: i32, %sums: tensor<4x4xi32>) {
  %0 = linalg.quantized_matmul ins(%a, %a, %zero, %zero : tensor<4x4xi8>, tensor<4x4xi8>, i32, i32)
      outs(%sums : tensor<4x4xi32>) -> tensor<4x4xi32>
  return
}

// CHECK-LABEL: @on_memrefs
// CHECK-NEXT: linalg.copy ins(%a : memref<4xf32>) outs(%b : memref<4xf32>){{$}}
func.func @on_memrefs(%a: memref<4xf32>, %b: memref<4xf32>) {
  linalg.copy ins(%a : memref<4xf32>) outs(%b : memref<4xf32>)
  return
}
