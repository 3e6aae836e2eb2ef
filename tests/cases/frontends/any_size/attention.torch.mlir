#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
module {
  func.func @main(%arg0: tensor<?x3x?x?xf32>) -> tensor<?x?x8xf32> {
    %c1_i64 = arith.constant 1 : i64
    %c2_i64 = arith.constant 2 : i64
    %c0_i64 = arith.constant 0 : i64
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %c2 = arith.constant 2 : index
    %cst = arith.constant 0.000000e+00 : f32
    %c8_i64 = arith.constant 8 : i64
    %cst_0 = arith.constant 0xFF800000 : f32
    %cst_1 = arith.constant dense_resource<torch_tensor_8_torch.float32> : tensor<8xf32>
    %cst_2 = arith.constant dense_resource<torch_tensor_8_3_2_2_torch.float32> : tensor<8x3x2x2xf32>
    %dim = tensor.dim %arg0, %c0 : tensor<?x3x?x?xf32>
    %0 = arith.index_cast %dim : index to i64
    %dim_3 = tensor.dim %arg0, %c2 : tensor<?x3x?x?xf32>
    %1 = arith.index_cast %dim_3 : index to i64
    %dim_4 = tensor.dim %arg0, %c3 : tensor<?x3x?x?xf32>
    %2 = arith.index_cast %dim_4 : index to i64
    %3 = arith.subi %1, %c2_i64 : i64
    %4 = arith.floordivsi %3, %c2_i64 : i64
    %5 = arith.addi %4, %c1_i64 : i64
    %6 = arith.index_cast %5 : i64 to index
    %7 = arith.subi %2, %c2_i64 : i64
    %8 = arith.floordivsi %7, %c2_i64 : i64
    %9 = arith.addi %8, %c1_i64 : i64
    %10 = arith.index_cast %9 : i64 to index
    %11 = tensor.empty(%dim, %6, %10) : tensor<?x8x?x?xf32>
    %broadcasted = linalg.broadcast ins(%cst_1 : tensor<8xf32>) outs(%11 : tensor<?x8x?x?xf32>) dimensions = [0, 2, 3] 
    %12 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%arg0, %cst_2 : tensor<?x3x?x?xf32>, tensor<8x3x2x2xf32>) outs(%broadcasted : tensor<?x8x?x?xf32>) -> tensor<?x8x?x?xf32>
    %13 = arith.floordivsi %1, %c2_i64 : i64
    %14 = arith.floordivsi %2, %c2_i64 : i64
    %15 = arith.muli %13, %14 : i64
    %16 = arith.cmpi slt, %0, %c0_i64 : i64
    %17 = arith.select %16, %c1_i64, %0 : i64
    %18 = arith.extui %16 : i1 to i64
    %19 = arith.muli %17, %c8_i64 : i64
    %20 = arith.muli %19, %15 : i64
    %21 = arith.addi %18, %c1_i64 : i64
    %22 = arith.cmpi slt, %15, %c0_i64 : i64
    %23 = arith.select %22, %19, %20 : i64
    %24 = arith.select %22, %21, %18 : i64
    %25 = arith.cmpi sle, %24, %c1_i64 : i64
    cf.assert %25, "must have at most one inferred (negative) dimension"
    %26 = arith.muli %0, %c8_i64 : i64
    %27 = arith.muli %26, %5 : i64
    %28 = arith.muli %27, %9 : i64
    %29 = arith.divsi %28, %23 : i64
    %30 = arith.select %16, %29, %0 : i64
    %31 = arith.select %22, %29, %15 : i64
    %from_elements = tensor.from_elements %30, %c8_i64, %31 : tensor<3xi64>
    %reshape = tensor.reshape %12(%from_elements) : (tensor<?x8x?x?xf32>, tensor<3xi64>) -> tensor<?x8x?xf32>
    %32 = arith.index_cast %30 : i64 to index
    %33 = arith.index_cast %31 : i64 to index
    %34 = tensor.empty(%32, %33) : tensor<?x?x8xf32>
    %transposed = linalg.transpose ins(%reshape : tensor<?x8x?xf32>) outs(%34 : tensor<?x?x8xf32>) permutation = [0, 2, 1] 
    %35 = arith.cmpi sge, %0, %c0_i64 : i64
    cf.assert %35, "unimplemented: dynamic negative broadcast sizes"
    %36 = arith.index_cast %15 : i64 to index
    %37 = arith.cmpi sge, %15, %c0_i64 : i64
    cf.assert %37, "unimplemented: dynamic negative broadcast sizes"
    %38 = tensor.empty(%dim, %36) : tensor<?x?x8xf32>
    %39 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel", "parallel", "parallel"]} outs(%38 : tensor<?x?x8xf32>) {
    ^bb0(%out: f32):
      %104 = linalg.index 0 : index
      %105 = linalg.index 1 : index
      %106 = linalg.index 2 : index
      %107 = arith.cmpi eq, %32, %c1 : index
      %108 = arith.select %107, %c0, %104 : index
      %109 = arith.cmpi eq, %33, %c1 : index
      %110 = arith.select %109, %c0, %105 : index
      %extracted = tensor.extract %transposed[%108, %110, %106] : tensor<?x?x8xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x?x8xf32>
    %40 = arith.muli %17, %15 : i64
    %41 = arith.select %22, %17, %40 : i64
    %42 = arith.muli %41, %c8_i64 : i64
    cf.assert %25, "must have at most one inferred (negative) dimension"
    %43 = arith.muli %0, %15 : i64
    %44 = arith.muli %43, %c8_i64 : i64
    %45 = arith.divsi %44, %42 : i64
    %46 = arith.select %16, %45, %0 : i64
    %47 = arith.select %22, %45, %15 : i64
    %from_elements_5 = tensor.from_elements %46, %47, %c8_i64 : tensor<3xi64>
    %reshape_6 = tensor.reshape %39(%from_elements_5) : (tensor<?x?x8xf32>, tensor<3xi64>) -> tensor<?x?x8xf32>
    cf.assert %35, "unimplemented: dynamic negative broadcast sizes"
    cf.assert %37, "unimplemented: dynamic negative broadcast sizes"
    %48 = tensor.empty(%dim, %36) : tensor<?x8x?xf32>
    %49 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel", "parallel", "parallel"]} outs(%48 : tensor<?x8x?xf32>) {
    ^bb0(%out: f32):
      %104 = linalg.index 0 : index
      %105 = linalg.index 1 : index
      %106 = linalg.index 2 : index
      %107 = arith.cmpi eq, %32, %c1 : index
      %108 = arith.select %107, %c0, %104 : index
      %109 = arith.cmpi eq, %33, %c1 : index
      %110 = arith.select %109, %c0, %106 : index
      %extracted = tensor.extract %reshape[%108, %105, %110] : tensor<?x8x?xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x8x?xf32>
    cf.assert %25, "must have at most one inferred (negative) dimension"
    %50 = arith.muli %0, %c8_i64 : i64
    %51 = arith.muli %50, %15 : i64
    %52 = arith.divsi %51, %23 : i64
    %53 = arith.select %16, %52, %0 : i64
    %54 = arith.select %22, %52, %15 : i64
    %from_elements_7 = tensor.from_elements %53, %c8_i64, %54 : tensor<3xi64>
    %reshape_8 = tensor.reshape %49(%from_elements_7) : (tensor<?x8x?xf32>, tensor<3xi64>) -> tensor<?x8x?xf32>
    %55 = arith.index_cast %46 : i64 to index
    %56 = arith.index_cast %47 : i64 to index
    %57 = arith.index_cast %54 : i64 to index
    %58 = arith.cmpi eq, %46, %53 : i64
    cf.assert %58, "mismatching contracting dimension"
    %59 = tensor.empty(%55, %56, %57) : tensor<?x?x?xf32>
    %60 = linalg.fill ins(%cst : f32) outs(%59 : tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
    %61 = linalg.batch_matmul ins(%reshape_6, %reshape_8 : tensor<?x?x8xf32>, tensor<?x8x?xf32>) outs(%60 : tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
    %62 = arith.muli %41, %15 : i64
    %63 = arith.addi %24, %c1_i64 : i64
    %64 = arith.select %22, %17, %62 : i64
    %65 = arith.select %22, %63, %18 : i64
    %66 = arith.cmpi sle, %65, %c1_i64 : i64
    cf.assert %66, "must have at most one inferred (negative) dimension"
    %67 = arith.muli %46, %47 : i64
    %68 = arith.muli %67, %54 : i64
    %69 = arith.divsi %68, %64 : i64
    %70 = arith.select %16, %69, %0 : i64
    %71 = arith.select %22, %69, %15 : i64
    %from_elements_9 = tensor.from_elements %70, %71, %71 : tensor<3xi64>
    %reshape_10 = tensor.reshape %61(%from_elements_9) : (tensor<?x?x?xf32>, tensor<3xi64>) -> tensor<?x?x?xf32>
    %72 = arith.index_cast %70 : i64 to index
    %73 = arith.index_cast %71 : i64 to index
    %74 = tensor.empty(%72, %73) : tensor<?x?xi64>
    %75 = linalg.fill ins(%c0_i64 : i64) outs(%74 : tensor<?x?xi64>) -> tensor<?x?xi64>
    %76 = tensor.empty(%72, %73) : tensor<?x?xf32>
    %77 = linalg.fill ins(%cst_0 : f32) outs(%76 : tensor<?x?xf32>) -> tensor<?x?xf32>
    %78:2 = linalg.generic {indexing_maps = [#map, #map1, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%reshape_10 : tensor<?x?x?xf32>) outs(%77, %75 : tensor<?x?xf32>, tensor<?x?xi64>) {
    ^bb0(%in: f32, %out: f32, %out_15: i64):
      %104 = linalg.index 2 : index
      %105 = arith.index_cast %104 : index to i64
      %106 = arith.maximumf %in, %out : f32
      %107 = arith.cmpf ogt, %in, %out : f32
      %108 = arith.select %107, %105, %out_15 : i64
      linalg.yield %106, %108 : f32, i64
    } -> (tensor<?x?xf32>, tensor<?x?xi64>)
    %expanded = tensor.expand_shape %78#0 [[0], [1, 2]] output_shape [%72, %73, 1] : tensor<?x?xf32> into tensor<?x?x1xf32>
    %79 = tensor.empty(%72, %73, %73) : tensor<?x?x?xf32>
    %80 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%reshape_10, %expanded : tensor<?x?x?xf32>, tensor<?x?x1xf32>) outs(%79 : tensor<?x?x?xf32>) {
    ^bb0(%in: f32, %in_15: f32, %out: f32):
      %104 = arith.subf %in, %in_15 : f32
      linalg.yield %104 : f32
    } -> tensor<?x?x?xf32>
    %81 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%80 : tensor<?x?x?xf32>) outs(%79 : tensor<?x?x?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %104 = math.exp %in : f32
      linalg.yield %104 : f32
    } -> tensor<?x?x?xf32>
    %82 = tensor.empty(%72, %73) : tensor<?x?x1xf32>
    %83 = linalg.fill ins(%cst : f32) outs(%82 : tensor<?x?x1xf32>) -> tensor<?x?x1xf32>
    %84 = linalg.generic {indexing_maps = [#map, #map2], iterator_types = ["parallel", "parallel", "reduction"]} ins(%81 : tensor<?x?x?xf32>) outs(%83 : tensor<?x?x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %104 = arith.addf %in, %out : f32
      linalg.yield %104 : f32
    } -> tensor<?x?x1xf32>
    %85 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%81, %84 : tensor<?x?x?xf32>, tensor<?x?x1xf32>) outs(%79 : tensor<?x?x?xf32>) {
    ^bb0(%in: f32, %in_15: f32, %out: f32):
      %104 = arith.divf %in, %in_15 : f32
      linalg.yield %104 : f32
    } -> tensor<?x?x?xf32>
    cf.assert %35, "unimplemented: dynamic negative broadcast sizes"
    cf.assert %37, "unimplemented: dynamic negative broadcast sizes"
    cf.assert %37, "unimplemented: dynamic negative broadcast sizes"
    %86 = tensor.empty(%dim, %36, %36) : tensor<?x?x?xf32>
    %87 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel", "parallel", "parallel"]} outs(%86 : tensor<?x?x?xf32>) {
    ^bb0(%out: f32):
      %104 = linalg.index 0 : index
      %105 = linalg.index 1 : index
      %106 = linalg.index 2 : index
      %107 = arith.cmpi eq, %72, %c1 : index
      %108 = arith.select %107, %c0, %104 : index
      %109 = arith.cmpi eq, %73, %c1 : index
      %110 = arith.select %109, %c0, %105 : index
      %111 = arith.select %109, %c0, %106 : index
      %extracted = tensor.extract %85[%108, %110, %111] : tensor<?x?x?xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x?x?xf32>
    cf.assert %66, "must have at most one inferred (negative) dimension"
    %88 = arith.muli %43, %15 : i64
    %89 = arith.divsi %88, %64 : i64
    %90 = arith.select %16, %89, %0 : i64
    %91 = arith.select %22, %89, %15 : i64
    %from_elements_11 = tensor.from_elements %90, %91, %91 : tensor<3xi64>
    %reshape_12 = tensor.reshape %87(%from_elements_11) : (tensor<?x?x?xf32>, tensor<3xi64>) -> tensor<?x?x?xf32>
    cf.assert %35, "unimplemented: dynamic negative broadcast sizes"
    cf.assert %37, "unimplemented: dynamic negative broadcast sizes"
    cf.assert %25, "must have at most one inferred (negative) dimension"
    %92 = arith.index_cast %90 : i64 to index
    %93 = arith.index_cast %91 : i64 to index
    %94 = arith.cmpi eq, %90, %46 : i64
    cf.assert %94, "mismatching contracting dimension"
    %95 = arith.cmpi eq, %91, %47 : i64
    cf.assert %95, "mismatching contracting dimension"
    %96 = tensor.empty(%92, %93) : tensor<?x?x8xf32>
    %97 = linalg.fill ins(%cst : f32) outs(%96 : tensor<?x?x8xf32>) -> tensor<?x?x8xf32>
    %98 = linalg.batch_matmul ins(%reshape_12, %reshape_6 : tensor<?x?x?xf32>, tensor<?x?x8xf32>) outs(%97 : tensor<?x?x8xf32>) -> tensor<?x?x8xf32>
    cf.assert %25, "must have at most one inferred (negative) dimension"
    %99 = arith.muli %90, %91 : i64
    %100 = arith.muli %99, %c8_i64 : i64
    %101 = arith.divsi %100, %42 : i64
    %102 = arith.select %16, %101, %0 : i64
    %103 = arith.select %22, %101, %15 : i64
    %from_elements_13 = tensor.from_elements %102, %103, %c8_i64 : tensor<3xi64>
    %reshape_14 = tensor.reshape %98(%from_elements_13) : (tensor<?x?x8xf32>, tensor<3xi64>) -> tensor<?x?x8xf32>
    return %reshape_14 : tensor<?x?x8xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_8_torch.float32: "0x0400000098877BBE403685BEC5590EBE108A783E7A8EC63D5E9B8E3E7B1B5B3E3A23893B",
      torch_tensor_8_3_2_2_torch.float32: "0x0400000003CA903D2043923E4F453FBEA71C81BC5EADE1BD81AF813E5A0C7D3E5DF900BC77EECCBDAFA436BE1184533EBED9A2BC76338B3E4392283E195F813EB6CC693E751840BE280CAD3D2C26F5BDE651143EFF9ED4BC0BB9CC3C1E714CBE191884BEE8A1DE3D4763893D5C6ACD3CADC5483E6EDFF6BDF6DDD13D95CE22BEF7FE743DBCF886BDD7044F3EFE3F813E875E803E80C2543CB3502E3EA0AC93BE32662DBE2053533D5B04D33AF71168BE64D602BE11100ABEB16F92BE0C89E13CD382493EFBF2EF3D6D730CBE9CB887BE697C6EBE6D76AF3B76594B3E276CEFBDE0D920BE06B11DBE52B8CCBC4D5C8CBE416D82BE9C7E913E5DFA0CBEAF4355BDD02D9EBD3DD881BE8C7350BD6EFAB43D6010F0BDB69349BCABFEB4BA252393BEDED1563EC3C76E3E428B493EBB26C2BDB0781A3E8C7A8ABEB54192BDFA7B70BDD0C8D0BD8D4EF83DA8B106BED80B09BD83B6AABD4CCC8ABEB54343BD4D847ABE165E2C3E31FD1D3E9D758A3E6387C6BD6083703CAD9F673DD289933E1C7A873E85FC18BE"
    }
  }
#-}
