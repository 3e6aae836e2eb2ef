#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, 0, 0, 0)>
#map3 = affine_map<(d0, d1, d2, d3) -> (d1, 0, 0)>
#map4 = affine_map<(d0, d1, d2, d3) -> (d2, 0)>
#map5 = affine_map<(d0, d1, d2, d3) -> (d3)>
#map6 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
module {
  func.func @main(%arg0: tensor<?x3x?x?xf32>) -> tensor<?x4x?x?xf32> {
    %c4_i64 = arith.constant 4 : i64
    %c0_i64 = arith.constant 0 : i64
    %c1_i64 = arith.constant 1 : i64
    %c2_i64 = arith.constant 2 : i64
    %c0 = arith.constant 0 : index
    %c3 = arith.constant 3 : index
    %c2 = arith.constant 2 : index
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant dense_resource<torch_tensor_4_torch.float32> : tensor<4xf32>
    %cst_1 = arith.constant dense_resource<torch_tensor_4_3_3_3_torch.float32> : tensor<4x3x3x3xf32>
    %cst_2 = arith.constant 5.000000e-01 : f32
    %cst_3 = arith.constant 1.000000e+00 : f32
    %dim = tensor.dim %arg0, %c2 : tensor<?x3x?x?xf32>
    %0 = arith.index_cast %dim : index to i64
    %dim_4 = tensor.dim %arg0, %c3 : tensor<?x3x?x?xf32>
    %1 = arith.index_cast %dim_4 : index to i64
    %dim_5 = tensor.dim %arg0, %c0 : tensor<?x3x?x?xf32>
    %padded = tensor.pad %arg0 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<?x3x?x?xf32> to tensor<?x3x?x?xf32>
    %2 = tensor.empty(%dim_5, %dim, %dim_4) : tensor<?x4x?x?xf32>
    %broadcasted = linalg.broadcast ins(%cst_0 : tensor<4xf32>) outs(%2 : tensor<?x4x?x?xf32>) dimensions = [0, 2, 3] 
    %3 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded, %cst_1 : tensor<?x3x?x?xf32>, tensor<4x3x3x3xf32>) outs(%broadcasted : tensor<?x4x?x?xf32>) -> tensor<?x4x?x?xf32>
    %4 = arith.muli %0, %c2_i64 : i64
    %5 = arith.muli %1, %c2_i64 : i64
    %6 = arith.index_cast %4 : i64 to index
    %7 = tensor.empty(%6) : tensor<?xi64>
    %8 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel"]} outs(%7 : tensor<?xi64>) {
    ^bb0(%out: i64):
      %65 = linalg.index 0 : index
      %66 = arith.index_cast %65 : index to i64
      linalg.yield %66 : i64
    } -> tensor<?xi64>
    %9 = tensor.empty(%6) : tensor<?xf32>
    %10 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%8 : tensor<?xi64>) outs(%9 : tensor<?xf32>) {
    ^bb0(%in: i64, %out: f32):
      %65 = arith.sitofp %in : i64 to f32
      linalg.yield %65 : f32
    } -> tensor<?xf32>
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%10 : tensor<?xf32>) outs(%9 : tensor<?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %65 = arith.addf %in, %cst_2 : f32
      linalg.yield %65 : f32
    } -> tensor<?xf32>
    %12 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%11 : tensor<?xf32>) outs(%9 : tensor<?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %65 = arith.mulf %in, %cst_2 : f32
      linalg.yield %65 : f32
    } -> tensor<?xf32>
    %13 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%12 : tensor<?xf32>) outs(%9 : tensor<?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %65 = arith.subf %in, %cst_2 : f32
      linalg.yield %65 : f32
    } -> tensor<?xf32>
    %14 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%13 : tensor<?xf32>) outs(%9 : tensor<?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %65 = arith.cmpf ult, %in, %cst : f32
      %66 = arith.select %65, %cst, %in : f32
      linalg.yield %66 : f32
    } -> tensor<?xf32>
    %expanded = tensor.expand_shape %14 [[0, 1]] output_shape [%6, 1] : tensor<?xf32> into tensor<?x1xf32>
    %15 = tensor.empty(%6) : tensor<?x1xi64>
    %16 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%expanded : tensor<?x1xf32>) outs(%15 : tensor<?x1xi64>) {
    ^bb0(%in: f32, %out: i64):
      %65 = arith.fptosi %in : f32 to i64
      linalg.yield %65 : i64
    } -> tensor<?x1xi64>
    %17 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%16 : tensor<?x1xi64>) outs(%15 : tensor<?x1xi64>) {
    ^bb0(%in: i64, %out: i64):
      %65 = arith.addi %in, %c1_i64 : i64
      linalg.yield %65 : i64
    } -> tensor<?x1xi64>
    %18 = arith.subi %0, %c1_i64 : i64
    %19 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%17 : tensor<?x1xi64>) outs(%15 : tensor<?x1xi64>) {
    ^bb0(%in: i64, %out: i64):
      %65 = arith.minsi %in, %18 : i64
      linalg.yield %65 : i64
    } -> tensor<?x1xi64>
    %20 = arith.index_cast %5 : i64 to index
    %21 = tensor.empty(%20) : tensor<?xi64>
    %22 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel"]} outs(%21 : tensor<?xi64>) {
    ^bb0(%out: i64):
      %65 = linalg.index 0 : index
      %66 = arith.index_cast %65 : index to i64
      linalg.yield %66 : i64
    } -> tensor<?xi64>
    %23 = tensor.empty(%20) : tensor<?xf32>
    %24 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%22 : tensor<?xi64>) outs(%23 : tensor<?xf32>) {
    ^bb0(%in: i64, %out: f32):
      %65 = arith.sitofp %in : i64 to f32
      linalg.yield %65 : f32
    } -> tensor<?xf32>
    %25 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%24 : tensor<?xf32>) outs(%23 : tensor<?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %65 = arith.addf %in, %cst_2 : f32
      linalg.yield %65 : f32
    } -> tensor<?xf32>
    %26 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%25 : tensor<?xf32>) outs(%23 : tensor<?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %65 = arith.mulf %in, %cst_2 : f32
      linalg.yield %65 : f32
    } -> tensor<?xf32>
    %27 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%26 : tensor<?xf32>) outs(%23 : tensor<?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %65 = arith.subf %in, %cst_2 : f32
      linalg.yield %65 : f32
    } -> tensor<?xf32>
    %28 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%27 : tensor<?xf32>) outs(%23 : tensor<?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %65 = arith.cmpf ult, %in, %cst : f32
      %66 = arith.select %65, %cst, %in : f32
      linalg.yield %66 : f32
    } -> tensor<?xf32>
    %29 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%28 : tensor<?xf32>) outs(%21 : tensor<?xi64>) {
    ^bb0(%in: f32, %out: i64):
      %65 = arith.fptosi %in : f32 to i64
      linalg.yield %65 : i64
    } -> tensor<?xi64>
    %30 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%29 : tensor<?xi64>) outs(%21 : tensor<?xi64>) {
    ^bb0(%in: i64, %out: i64):
      %65 = arith.addi %in, %c1_i64 : i64
      linalg.yield %65 : i64
    } -> tensor<?xi64>
    %31 = arith.subi %1, %c1_i64 : i64
    %32 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%30 : tensor<?xi64>) outs(%21 : tensor<?xi64>) {
    ^bb0(%in: i64, %out: i64):
      %65 = arith.minsi %in, %31 : i64
      linalg.yield %65 : i64
    } -> tensor<?xi64>
    %33 = tensor.empty() : tensor<4xi64>
    %34 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel"]} outs(%33 : tensor<4xi64>) {
    ^bb0(%out: i64):
      %65 = linalg.index 0 : index
      %66 = arith.index_cast %65 : index to i64
      linalg.yield %66 : i64
    } -> tensor<4xi64>
    %expanded_6 = tensor.expand_shape %34 [[0, 1, 2]] output_shape [4, 1, 1] : tensor<4xi64> into tensor<4x1x1xi64>
    %35 = tensor.empty(%dim_5) : tensor<?xi64>
    %36 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel"]} outs(%35 : tensor<?xi64>) {
    ^bb0(%out: i64):
      %65 = linalg.index 0 : index
      %66 = arith.index_cast %65 : index to i64
      linalg.yield %66 : i64
    } -> tensor<?xi64>
    %expanded_7 = tensor.expand_shape %36 [[0, 1, 2, 3]] output_shape [%dim_5, 1, 1, 1] : tensor<?xi64> into tensor<?x1x1x1xi64>
    %dim_8 = tensor.dim %expanded_7, %c0 : tensor<?x1x1x1xi64>
    %dim_9 = tensor.dim %16, %c0 : tensor<?x1xi64>
    %dim_10 = tensor.dim %29, %c0 : tensor<?xi64>
    %37 = tensor.empty(%dim_8, %dim_9, %dim_10) : tensor<?x4x?x?xf32>
    %38 = linalg.generic {indexing_maps = [#map2, #map3, #map4, #map5, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_7, %expanded_6, %16, %29 : tensor<?x1x1x1xi64>, tensor<4x1x1xi64>, tensor<?x1xi64>, tensor<?xi64>) outs(%37 : tensor<?x4x?x?xf32>) {
    ^bb0(%in: i64, %in_13: i64, %in_14: i64, %in_15: i64, %out: f32):
      %65 = arith.cmpi slt, %in, %c0_i64 : i64
      %66 = arith.index_cast %dim_5 : index to i64
      %67 = arith.addi %in, %66 : i64
      %68 = arith.select %65, %67, %in : i64
      %69 = arith.index_cast %68 : i64 to index
      %70 = arith.cmpi slt, %in_13, %c0_i64 : i64
      %71 = arith.addi %in_13, %c4_i64 : i64
      %72 = arith.select %70, %71, %in_13 : i64
      %73 = arith.index_cast %72 : i64 to index
      %74 = arith.cmpi slt, %in_14, %c0_i64 : i64
      %75 = arith.addi %in_14, %0 : i64
      %76 = arith.select %74, %75, %in_14 : i64
      %77 = arith.index_cast %76 : i64 to index
      %78 = arith.cmpi slt, %in_15, %c0_i64 : i64
      %79 = arith.addi %in_15, %1 : i64
      %80 = arith.select %78, %79, %in_15 : i64
      %81 = arith.index_cast %80 : i64 to index
      %extracted = tensor.extract %3[%69, %73, %77, %81] : tensor<?x4x?x?xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x4x?x?xf32>
    %dim_11 = tensor.dim %32, %c0 : tensor<?xi64>
    %39 = tensor.empty(%dim_8, %dim_9, %dim_11) : tensor<?x4x?x?xf32>
    %40 = linalg.generic {indexing_maps = [#map2, #map3, #map4, #map5, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_7, %expanded_6, %16, %32 : tensor<?x1x1x1xi64>, tensor<4x1x1xi64>, tensor<?x1xi64>, tensor<?xi64>) outs(%39 : tensor<?x4x?x?xf32>) {
    ^bb0(%in: i64, %in_13: i64, %in_14: i64, %in_15: i64, %out: f32):
      %65 = arith.cmpi slt, %in, %c0_i64 : i64
      %66 = arith.index_cast %dim_5 : index to i64
      %67 = arith.addi %in, %66 : i64
      %68 = arith.select %65, %67, %in : i64
      %69 = arith.index_cast %68 : i64 to index
      %70 = arith.cmpi slt, %in_13, %c0_i64 : i64
      %71 = arith.addi %in_13, %c4_i64 : i64
      %72 = arith.select %70, %71, %in_13 : i64
      %73 = arith.index_cast %72 : i64 to index
      %74 = arith.cmpi slt, %in_14, %c0_i64 : i64
      %75 = arith.addi %in_14, %0 : i64
      %76 = arith.select %74, %75, %in_14 : i64
      %77 = arith.index_cast %76 : i64 to index
      %78 = arith.cmpi slt, %in_15, %c0_i64 : i64
      %79 = arith.addi %in_15, %1 : i64
      %80 = arith.select %78, %79, %in_15 : i64
      %81 = arith.index_cast %80 : i64 to index
      %extracted = tensor.extract %3[%69, %73, %77, %81] : tensor<?x4x?x?xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x4x?x?xf32>
    %dim_12 = tensor.dim %19, %c0 : tensor<?x1xi64>
    %41 = tensor.empty(%dim_8, %dim_12, %dim_10) : tensor<?x4x?x?xf32>
    %42 = linalg.generic {indexing_maps = [#map2, #map3, #map4, #map5, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_7, %expanded_6, %19, %29 : tensor<?x1x1x1xi64>, tensor<4x1x1xi64>, tensor<?x1xi64>, tensor<?xi64>) outs(%41 : tensor<?x4x?x?xf32>) {
    ^bb0(%in: i64, %in_13: i64, %in_14: i64, %in_15: i64, %out: f32):
      %65 = arith.cmpi slt, %in, %c0_i64 : i64
      %66 = arith.index_cast %dim_5 : index to i64
      %67 = arith.addi %in, %66 : i64
      %68 = arith.select %65, %67, %in : i64
      %69 = arith.index_cast %68 : i64 to index
      %70 = arith.cmpi slt, %in_13, %c0_i64 : i64
      %71 = arith.addi %in_13, %c4_i64 : i64
      %72 = arith.select %70, %71, %in_13 : i64
      %73 = arith.index_cast %72 : i64 to index
      %74 = arith.cmpi slt, %in_14, %c0_i64 : i64
      %75 = arith.addi %in_14, %0 : i64
      %76 = arith.select %74, %75, %in_14 : i64
      %77 = arith.index_cast %76 : i64 to index
      %78 = arith.cmpi slt, %in_15, %c0_i64 : i64
      %79 = arith.addi %in_15, %1 : i64
      %80 = arith.select %78, %79, %in_15 : i64
      %81 = arith.index_cast %80 : i64 to index
      %extracted = tensor.extract %3[%69, %73, %77, %81] : tensor<?x4x?x?xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x4x?x?xf32>
    %43 = tensor.empty(%dim_8, %dim_12, %dim_11) : tensor<?x4x?x?xf32>
    %44 = linalg.generic {indexing_maps = [#map2, #map3, #map4, #map5, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_7, %expanded_6, %19, %32 : tensor<?x1x1x1xi64>, tensor<4x1x1xi64>, tensor<?x1xi64>, tensor<?xi64>) outs(%43 : tensor<?x4x?x?xf32>) {
    ^bb0(%in: i64, %in_13: i64, %in_14: i64, %in_15: i64, %out: f32):
      %65 = arith.cmpi slt, %in, %c0_i64 : i64
      %66 = arith.index_cast %dim_5 : index to i64
      %67 = arith.addi %in, %66 : i64
      %68 = arith.select %65, %67, %in : i64
      %69 = arith.index_cast %68 : i64 to index
      %70 = arith.cmpi slt, %in_13, %c0_i64 : i64
      %71 = arith.addi %in_13, %c4_i64 : i64
      %72 = arith.select %70, %71, %in_13 : i64
      %73 = arith.index_cast %72 : i64 to index
      %74 = arith.cmpi slt, %in_14, %c0_i64 : i64
      %75 = arith.addi %in_14, %0 : i64
      %76 = arith.select %74, %75, %in_14 : i64
      %77 = arith.index_cast %76 : i64 to index
      %78 = arith.cmpi slt, %in_15, %c0_i64 : i64
      %79 = arith.addi %in_15, %1 : i64
      %80 = arith.select %78, %79, %in_15 : i64
      %81 = arith.index_cast %80 : i64 to index
      %extracted = tensor.extract %3[%69, %73, %77, %81] : tensor<?x4x?x?xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x4x?x?xf32>
    %45 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel"]} ins(%28, %29 : tensor<?xf32>, tensor<?xi64>) outs(%23 : tensor<?xf32>) {
    ^bb0(%in: f32, %in_13: i64, %out: f32):
      %65 = arith.sitofp %in_13 : i64 to f32
      %66 = arith.subf %in, %65 : f32
      linalg.yield %66 : f32
    } -> tensor<?xf32>
    %46 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%45 : tensor<?xf32>) outs(%23 : tensor<?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %65 = arith.cmpf ult, %in, %cst : f32
      %66 = arith.select %65, %cst, %in : f32
      %67 = arith.cmpf ugt, %66, %cst_3 : f32
      %68 = arith.select %67, %cst_3, %66 : f32
      linalg.yield %68 : f32
    } -> tensor<?xf32>
    %47 = arith.cmpi eq, %dim_11, %dim_10 : index
    cf.assert %47, "mismatched size for broadcast"
    %48 = linalg.generic {indexing_maps = [#map6, #map6, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%40, %38 : tensor<?x4x?x?xf32>, tensor<?x4x?x?xf32>) outs(%39 : tensor<?x4x?x?xf32>) {
    ^bb0(%in: f32, %in_13: f32, %out: f32):
      %65 = arith.subf %in, %in_13 : f32
      linalg.yield %65 : f32
    } -> tensor<?x4x?x?xf32>
    %49 = arith.cmpi eq, %dim_11, %20 : index
    cf.assert %49, "mismatched size for broadcast"
    %50 = linalg.generic {indexing_maps = [#map6, #map5, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%48, %46 : tensor<?x4x?x?xf32>, tensor<?xf32>) outs(%39 : tensor<?x4x?x?xf32>) {
    ^bb0(%in: f32, %in_13: f32, %out: f32):
      %65 = arith.mulf %in, %in_13 : f32
      linalg.yield %65 : f32
    } -> tensor<?x4x?x?xf32>
    %51 = arith.cmpi eq, %dim_10, %dim_11 : index
    cf.assert %51, "mismatched size for broadcast"
    %52 = linalg.generic {indexing_maps = [#map6, #map6, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%38, %50 : tensor<?x4x?x?xf32>, tensor<?x4x?x?xf32>) outs(%37 : tensor<?x4x?x?xf32>) {
    ^bb0(%in: f32, %in_13: f32, %out: f32):
      %65 = arith.addf %in, %in_13 : f32
      linalg.yield %65 : f32
    } -> tensor<?x4x?x?xf32>
    cf.assert %47, "mismatched size for broadcast"
    %53 = linalg.generic {indexing_maps = [#map6, #map6, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%44, %42 : tensor<?x4x?x?xf32>, tensor<?x4x?x?xf32>) outs(%43 : tensor<?x4x?x?xf32>) {
    ^bb0(%in: f32, %in_13: f32, %out: f32):
      %65 = arith.subf %in, %in_13 : f32
      linalg.yield %65 : f32
    } -> tensor<?x4x?x?xf32>
    cf.assert %49, "mismatched size for broadcast"
    %54 = linalg.generic {indexing_maps = [#map6, #map5, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%53, %46 : tensor<?x4x?x?xf32>, tensor<?xf32>) outs(%43 : tensor<?x4x?x?xf32>) {
    ^bb0(%in: f32, %in_13: f32, %out: f32):
      %65 = arith.mulf %in, %in_13 : f32
      linalg.yield %65 : f32
    } -> tensor<?x4x?x?xf32>
    cf.assert %51, "mismatched size for broadcast"
    %55 = linalg.generic {indexing_maps = [#map6, #map6, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%42, %54 : tensor<?x4x?x?xf32>, tensor<?x4x?x?xf32>) outs(%41 : tensor<?x4x?x?xf32>) {
    ^bb0(%in: f32, %in_13: f32, %out: f32):
      %65 = arith.addf %in, %in_13 : f32
      linalg.yield %65 : f32
    } -> tensor<?x4x?x?xf32>
    %56 = tensor.empty(%6) : tensor<?x1xf32>
    %57 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%expanded, %16 : tensor<?x1xf32>, tensor<?x1xi64>) outs(%56 : tensor<?x1xf32>) {
    ^bb0(%in: f32, %in_13: i64, %out: f32):
      %65 = arith.sitofp %in_13 : i64 to f32
      %66 = arith.subf %in, %65 : f32
      linalg.yield %66 : f32
    } -> tensor<?x1xf32>
    %58 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%57 : tensor<?x1xf32>) outs(%56 : tensor<?x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %65 = arith.cmpf ult, %in, %cst : f32
      %66 = arith.select %65, %cst, %in : f32
      %67 = arith.cmpf ugt, %66, %cst_3 : f32
      %68 = arith.select %67, %cst_3, %66 : f32
      linalg.yield %68 : f32
    } -> tensor<?x1xf32>
    %59 = arith.cmpi eq, %dim_12, %dim_9 : index
    cf.assert %59, "mismatched size for broadcast"
    %60 = linalg.generic {indexing_maps = [#map6, #map6, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%55, %52 : tensor<?x4x?x?xf32>, tensor<?x4x?x?xf32>) outs(%41 : tensor<?x4x?x?xf32>) {
    ^bb0(%in: f32, %in_13: f32, %out: f32):
      %65 = arith.subf %in, %in_13 : f32
      linalg.yield %65 : f32
    } -> tensor<?x4x?x?xf32>
    %61 = arith.cmpi eq, %dim_12, %6 : index
    cf.assert %61, "mismatched size for broadcast"
    %62 = linalg.generic {indexing_maps = [#map6, #map4, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%60, %58 : tensor<?x4x?x?xf32>, tensor<?x1xf32>) outs(%41 : tensor<?x4x?x?xf32>) {
    ^bb0(%in: f32, %in_13: f32, %out: f32):
      %65 = arith.mulf %in, %in_13 : f32
      linalg.yield %65 : f32
    } -> tensor<?x4x?x?xf32>
    %63 = arith.cmpi eq, %dim_9, %dim_12 : index
    cf.assert %63, "mismatched size for broadcast"
    %64 = linalg.generic {indexing_maps = [#map6, #map6, #map6], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%52, %62 : tensor<?x4x?x?xf32>, tensor<?x4x?x?xf32>) outs(%37 : tensor<?x4x?x?xf32>) {
    ^bb0(%in: f32, %in_13: f32, %out: f32):
      %65 = arith.addf %in, %in_13 : f32
      linalg.yield %65 : f32
    } -> tensor<?x4x?x?xf32>
    return %64 : tensor<?x4x?x?xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_4_torch.float32: "0x04000000B0A035BE23660FBE11F6383E71CEE53D",
      torch_tensor_4_3_3_3_torch.float32: "0x04000000E12ACD3D4972F43D0B48FBBDE447443E35A1E9BDEABD443E09203DBE1D952FBEF613F23D1DC5A43C7AE6353CD241DABDC454A5BD5F7B66BDCAF93FBED4DC233CDF690B3DFAD82AB9DF8E7E3D30FD3A3E0397513D714890BDC434A2BDEA2BFCBDA39C08BE40E7FDBC376B0BBD4D56AF3D1178A8BDA31A1D3E83470ABE29630F3A2F26313E5EF6433E244FE4BD2A6A0C3DFA39BA3CCBCAB8BD2E2C88BDF181553DEC0809BEE30F023D9C8DAA3D64519BBD8BB1233ECE814FBC48D3B23D9928433E6EF370BD7D2DD63D487861BDA24AE6BC089705BD25B69CBA8FE494BDF1C2383DC89EED3B05D7F93D1A8D1FBDC9189E3C8E9D92BD3C0925BEA27E9F3D74BBC93C84D89DBD8C4285BDA0264E3D96880EBD9FC7003E019A323C5BE1943D6FB9AB3D926A41BD9287AA3D776C113EC119113C8B421A3DC023E53BAF71083E3367A6BD0383D1BD38BFAB3D08832BBE3A354A3BAD42B5BD7412023E967A37BE83FAEE3DB0F8423EF27F1F3DA91452BC18FC413E8A6FA8BD57AB7CBC4B98ACBD0DA1D9BCAE522B3DFB90D23CB1E214BD990945BEA473213C59CDBABBD72BED3C0C01173E868D3F3EC5D5E9BD259C44BCAEEB9DBD"
    }
  }
#-}
