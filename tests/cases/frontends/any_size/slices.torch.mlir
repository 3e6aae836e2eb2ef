#map = affine_map<()[s0] -> (s0 + 2)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d1, 0, 0)>
module {
  func.func @main(%arg0: tensor<?x3x?x?xf32>) -> tensor<?x6x?x?xf32> {
    %c0_i64 = arith.constant 0 : i64
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %c2 = arith.constant 2 : index
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %cst_1 = arith.constant dense_resource<torch_tensor_6_1_3_3_torch.float32> : tensor<6x1x3x3xf32>
    %cst_2 = arith.constant dense_resource<torch_tensor_6_torch.float32> : tensor<6xf32>
    %c1_i64 = arith.constant 1 : i64
    %dim = tensor.dim %arg0, %c0 : tensor<?x3x?x?xf32>
    %dim_3 = tensor.dim %arg0, %c2 : tensor<?x3x?x?xf32>
    %dim_4 = tensor.dim %arg0, %c3 : tensor<?x3x?x?xf32>
    %padded = tensor.pad %arg0 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<?x3x?x?xf32> to tensor<?x3x?x?xf32>
    %0 = tensor.empty(%dim, %dim_3, %dim_4) : tensor<?x6x?x?xf32>
    %broadcasted = linalg.broadcast ins(%cst_2 : tensor<6xf32>) outs(%0 : tensor<?x6x?x?xf32>) dimensions = [0, 2, 3] 
    %1 = affine.apply #map()[%dim_3]
    %2 = affine.apply #map()[%dim_4]
    %expanded = tensor.expand_shape %padded [[0], [1, 2], [3], [4]] output_shape [%dim, 3, 1, %1, %2] : tensor<?x3x?x?xf32> into tensor<?x3x1x?x?xf32>
    %expanded_5 = tensor.expand_shape %cst_1 [[0, 1], [2], [3], [4]] output_shape [3, 2, 1, 3, 3] : tensor<6x1x3x3xf32> into tensor<3x2x1x3x3xf32>
    %expanded_6 = tensor.expand_shape %broadcasted [[0], [1, 2], [3], [4]] output_shape [%dim, 3, 2, %dim_3, %dim_4] : tensor<?x6x?x?xf32> into tensor<?x3x2x?x?xf32>
    %3 = linalg.conv_2d_ngchw_gfchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%expanded, %expanded_5 : tensor<?x3x1x?x?xf32>, tensor<3x2x1x3x3xf32>) outs(%expanded_6 : tensor<?x3x2x?x?xf32>) -> tensor<?x3x2x?x?xf32>
    %collapsed = tensor.collapse_shape %3 [[0], [1, 2], [3], [4]] : tensor<?x3x2x?x?xf32> into tensor<?x6x?x?xf32>
    %4 = arith.index_cast %dim_3 : index to i64
    %5 = arith.minsi %4, %c1_i64 : i64
    %6 = arith.index_cast %5 : i64 to index
    %7 = arith.subi %dim_3, %6 : index
    %8 = arith.maxsi %7, %c0 : index
    %extracted_slice = tensor.extract_slice %collapsed[0, 0, %6, 0] [%dim, 6, %8, %dim_4] [1, 1, 1, 1] : tensor<?x6x?x?xf32> to tensor<?x6x?x?xf32>
    %9 = arith.index_cast %dim_4 : index to i64
    %10 = arith.minsi %9, %c0_i64 : i64
    %11 = arith.index_cast %10 : i64 to index
    %12 = arith.subi %dim_4, %11 : index
    %13 = arith.addi %12, %c1 : index
    %14 = arith.floordivsi %13, %c2 : index
    %15 = arith.maxsi %14, %c0 : index
    %extracted_slice_7 = tensor.extract_slice %extracted_slice[0, 0, 0, %11] [%dim, 6, %8, %15] [1, 1, 1, 2] : tensor<?x6x?x?xf32> to tensor<?x6x?x?xf32>
    %16 = arith.subi %15, %c1 : index
    %17 = tensor.empty(%dim, %8, %15) : tensor<?x6x?x?xf32>
    %18 = linalg.fill ins(%cst : f32) outs(%17 : tensor<?x6x?x?xf32>) -> tensor<?x6x?x?xf32>
    %19 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%extracted_slice_7 : tensor<?x6x?x?xf32>) outs(%18 : tensor<?x6x?x?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %27 = linalg.index 0 : index
      %28 = linalg.index 1 : index
      %29 = linalg.index 2 : index
      %30 = linalg.index 3 : index
      %31 = arith.subi %16, %30 : index
      %extracted = tensor.extract %extracted_slice_7[%27, %28, %29, %31] : tensor<?x6x?x?xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x6x?x?xf32>
    %20 = tensor.empty(%dim) : tensor<?x6x1x1xf32>
    %21 = linalg.fill ins(%cst : f32) outs(%20 : tensor<?x6x1x1xf32>) -> tensor<?x6x1x1xf32>
    %22 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel", "reduction", "reduction"]} ins(%collapsed : tensor<?x6x?x?xf32>) outs(%21 : tensor<?x6x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %27 = arith.addf %in, %out : f32
      linalg.yield %27 : f32
    } -> tensor<?x6x1x1xf32>
    %23 = arith.muli %4, %9 : i64
    %24 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%22 : tensor<?x6x1x1xf32>) outs(%20 : tensor<?x6x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %27 = arith.sitofp %23 : i64 to f32
      %28 = arith.divf %in, %27 : f32
      linalg.yield %28 : f32
    } -> tensor<?x6x1x1xf32>
    %25 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%24 : tensor<?x6x1x1xf32>) outs(%20 : tensor<?x6x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %27 = arith.negf %in : f32
      %28 = math.exp %27 : f32
      %29 = arith.addf %28, %cst_0 : f32
      %30 = arith.divf %cst_0, %29 : f32
      linalg.yield %30 : f32
    } -> tensor<?x6x1x1xf32>
    %26 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%19, %25 : tensor<?x6x?x?xf32>, tensor<?x6x1x1xf32>) outs(%17 : tensor<?x6x?x?xf32>) {
    ^bb0(%in: f32, %in_8: f32, %out: f32):
      %27 = arith.mulf %in, %in_8 : f32
      linalg.yield %27 : f32
    } -> tensor<?x6x?x?xf32>
    return %26 : tensor<?x6x?x?xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_6_1_3_3_torch.float32: "0x04000000CE8C53BEF7A7A63E66E7883E23C7133E3B753ABE9B72863EC088F83C80B3613E10760E3E3840353E83C195BE4E433DBED6B84C3E56398EBDFF7994BE43349B3E5635ECBB8FAC893E5C6585BEB609EB3DD09100BE68A30FBE36628EBDB0AFFCBD7E093B3EC0B481BD0A67813EE6C59B3D00F752BD682745BE5E469CBE2B26C7BDF00A9EBECBF47CBD0086B23B80F9AFBC30AB27BE36E86C3E683B403E8631A8BDE0DC06BEC897563EF27B943EDC449CBE167F93BD6B69FDBCBB2AF7BD1FB3913EE0AC49BD12B3903E56FDD73A761914BDAE1947BEB6FDE2BD",
      torch_tensor_6_torch.float32: "0x04000000B6F9DB3D0BFC163EAB5042BC579EA23E7E3F6CBE2EDF023E"
    }
  }
#-}
