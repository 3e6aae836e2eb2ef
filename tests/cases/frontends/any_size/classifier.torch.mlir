#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d1, 0, 0)>
#map3 = affine_map<(d0, d1, d2, d3) -> (d0, d1, 0, 0)>
#map4 = affine_map<(d0, d1) -> (d0, d1)>
#map5 = affine_map<(d0, d1) -> (d1)>
#map6 = affine_map<(d0, d1) -> (d0)>
#map7 = affine_map<(d0, d1) -> (d0, 0)>
module {
  func.func @main(%arg0: tensor<?x3x?x?xf32>) -> tensor<?x5xf32> {
    %c1_i64 = arith.constant 1 : i64
    %c0_i64 = arith.constant 0 : i64
    %c0 = arith.constant 0 : index
    %c3 = arith.constant 3 : index
    %c2 = arith.constant 2 : index
    %c2_i64 = arith.constant 2 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %cst_1 = arith.constant 0xFF800000 : f32
    %cst_2 = arith.constant dense_resource<torch_tensor_5_torch.float32> : tensor<5xf32>
    %cst_3 = arith.constant dense_resource<torch_tensor_5_16_torch.float32> : tensor<5x16xf32>
    %cst_4 = arith.constant dense_resource<torch_tensor_16_torch.float32> : tensor<16xf32>
    %cst_5 = arith.constant dense_resource<torch_tensor_16_8_1_1_torch.float32> : tensor<16x8x1x1xf32>
    %cst_6 = arith.constant dense_resource<torch_tensor_8_torch.float32_5> : tensor<8xf32>
    %cst_7 = arith.constant dense_resource<torch_tensor_8_1_3_3_torch.float32> : tensor<8x1x3x3xf32>
    %cst_8 = arith.constant dense_resource<torch_tensor_8_torch.float32_4> : tensor<8xf32>
    %cst_9 = arith.constant dense_resource<torch_tensor_8_torch.float32_3> : tensor<8xf32>
    %cst_10 = arith.constant 1.000000e-05 : f64
    %cst_11 = arith.constant dense_resource<torch_tensor_8_torch.float32_2> : tensor<8xf32>
    %cst_12 = arith.constant dense_resource<torch_tensor_8_torch.float32_1> : tensor<8xf32>
    %cst_13 = arith.constant dense_resource<torch_tensor_8_torch.float32> : tensor<8xf32>
    %cst_14 = arith.constant dense_resource<torch_tensor_8_3_3_3_torch.float32> : tensor<8x3x3x3xf32>
    %c-1_i64 = arith.constant -1 : i64
    %cst_15 = arith.constant 3.000000e+00 : f32
    %cst_16 = arith.constant 6.000000e+00 : f32
    %dim = tensor.dim %arg0, %c0 : tensor<?x3x?x?xf32>
    %dim_17 = tensor.dim %arg0, %c2 : tensor<?x3x?x?xf32>
    %dim_18 = tensor.dim %arg0, %c3 : tensor<?x3x?x?xf32>
    %padded = tensor.pad %arg0 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<?x3x?x?xf32> to tensor<?x3x?x?xf32>
    %0 = arith.index_cast %dim_17 : index to i64
    %1 = arith.addi %0, %c-1_i64 : i64
    %2 = arith.floordivsi %1, %c2_i64 : i64
    %3 = arith.addi %2, %c1_i64 : i64
    %4 = arith.index_cast %3 : i64 to index
    %5 = arith.index_cast %dim_18 : index to i64
    %6 = arith.addi %5, %c-1_i64 : i64
    %7 = arith.floordivsi %6, %c2_i64 : i64
    %8 = arith.addi %7, %c1_i64 : i64
    %9 = arith.index_cast %8 : i64 to index
    %10 = tensor.empty(%dim, %4, %9) : tensor<?x8x?x?xf32>
    %broadcasted = linalg.broadcast ins(%cst_13 : tensor<8xf32>) outs(%10 : tensor<?x8x?x?xf32>) dimensions = [0, 2, 3] 
    %11 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%padded, %cst_14 : tensor<?x3x?x?xf32>, tensor<8x3x3x3xf32>) outs(%broadcasted : tensor<?x8x?x?xf32>) -> tensor<?x8x?x?xf32>
    %12 = tensor.empty() : tensor<8xf32>
    %13 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%cst_11 : tensor<8xf32>) outs(%12 : tensor<8xf32>) {
    ^bb0(%in: f32, %out: f32):
      %60 = arith.truncf %cst_10 : f64 to f32
      %61 = arith.addf %in, %60 : f32
      linalg.yield %61 : f32
    } -> tensor<8xf32>
    %14 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%13 : tensor<8xf32>) outs(%12 : tensor<8xf32>) {
    ^bb0(%in: f32, %out: f32):
      %60 = math.sqrt %in : f32
      linalg.yield %60 : f32
    } -> tensor<8xf32>
    %15 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%14 : tensor<8xf32>) outs(%12 : tensor<8xf32>) {
    ^bb0(%in: f32, %out: f32):
      %60 = arith.cmpf one, %in, %cst : f32
      cf.assert %60, "unimplemented: tensor with zero element"
      %61 = arith.divf %cst_0, %in : f32
      linalg.yield %61 : f32
    } -> tensor<8xf32>
    %expanded = tensor.expand_shape %cst_12 [[0, 1, 2]] output_shape [8, 1, 1] : tensor<8xf32> into tensor<8x1x1xf32>
    %expanded_19 = tensor.expand_shape %15 [[0, 1, 2]] output_shape [8, 1, 1] : tensor<8xf32> into tensor<8x1x1xf32>
    %16 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%11, %expanded : tensor<?x8x?x?xf32>, tensor<8x1x1xf32>) outs(%10 : tensor<?x8x?x?xf32>) {
    ^bb0(%in: f32, %in_28: f32, %out: f32):
      %60 = arith.subf %in, %in_28 : f32
      linalg.yield %60 : f32
    } -> tensor<?x8x?x?xf32>
    %17 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%16, %expanded_19 : tensor<?x8x?x?xf32>, tensor<8x1x1xf32>) outs(%10 : tensor<?x8x?x?xf32>) {
    ^bb0(%in: f32, %in_28: f32, %out: f32):
      %60 = arith.mulf %in, %in_28 : f32
      linalg.yield %60 : f32
    } -> tensor<?x8x?x?xf32>
    %expanded_20 = tensor.expand_shape %cst_9 [[0, 1, 2]] output_shape [8, 1, 1] : tensor<8xf32> into tensor<8x1x1xf32>
    %18 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%17, %expanded_20 : tensor<?x8x?x?xf32>, tensor<8x1x1xf32>) outs(%10 : tensor<?x8x?x?xf32>) {
    ^bb0(%in: f32, %in_28: f32, %out: f32):
      %60 = arith.mulf %in, %in_28 : f32
      linalg.yield %60 : f32
    } -> tensor<?x8x?x?xf32>
    %expanded_21 = tensor.expand_shape %cst_8 [[0, 1, 2]] output_shape [8, 1, 1] : tensor<8xf32> into tensor<8x1x1xf32>
    %19 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%18, %expanded_21 : tensor<?x8x?x?xf32>, tensor<8x1x1xf32>) outs(%10 : tensor<?x8x?x?xf32>) {
    ^bb0(%in: f32, %in_28: f32, %out: f32):
      %60 = arith.addf %in, %in_28 : f32
      linalg.yield %60 : f32
    } -> tensor<?x8x?x?xf32>
    %20 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%19 : tensor<?x8x?x?xf32>) outs(%10 : tensor<?x8x?x?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %60 = arith.cmpf ugt, %in, %cst : f32
      %61 = arith.select %60, %in, %cst : f32
      linalg.yield %61 : f32
    } -> tensor<?x8x?x?xf32>
    %padded_22 = tensor.pad %20 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst_1 : f32
    } : tensor<?x8x?x?xf32> to tensor<?x8x?x?xf32>
    %21 = arith.floordivsi %7, %c2_i64 : i64
    %22 = arith.addi %21, %c1_i64 : i64
    %23 = arith.index_cast %22 : i64 to index
    %24 = arith.floordivsi %2, %c2_i64 : i64
    %25 = arith.addi %24, %c1_i64 : i64
    %26 = arith.index_cast %25 : i64 to index
    %27 = tensor.empty(%dim, %26, %23) : tensor<?x8x?x?xf32>
    %28 = linalg.fill ins(%cst_1 : f32) outs(%27 : tensor<?x8x?x?xf32>) -> tensor<?x8x?x?xf32>
    %29 = tensor.empty() : tensor<3x3xf32>
    %30 = linalg.pooling_nchw_max {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%padded_22, %29 : tensor<?x8x?x?xf32>, tensor<3x3xf32>) outs(%28 : tensor<?x8x?x?xf32>) -> tensor<?x8x?x?xf32>
    %padded_23 = tensor.pad %30 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<?x8x?x?xf32> to tensor<?x8x?x?xf32>
    %broadcasted_24 = linalg.broadcast ins(%cst_6 : tensor<8xf32>) outs(%27 : tensor<?x8x?x?xf32>) dimensions = [0, 2, 3] 
    %collapsed = tensor.collapse_shape %cst_7 [[0, 1], [2], [3]] : tensor<8x1x3x3xf32> into tensor<8x3x3xf32>
    %31 = linalg.depthwise_conv_2d_nchw_chw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded_23, %collapsed : tensor<?x8x?x?xf32>, tensor<8x3x3xf32>) outs(%broadcasted_24 : tensor<?x8x?x?xf32>) -> tensor<?x8x?x?xf32>
    %32 = tensor.empty(%dim, %26, %23) : tensor<?x16x?x?xf32>
    %broadcasted_25 = linalg.broadcast ins(%cst_4 : tensor<16xf32>) outs(%32 : tensor<?x16x?x?xf32>) dimensions = [0, 2, 3] 
    %33 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%31, %cst_5 : tensor<?x8x?x?xf32>, tensor<16x8x1x1xf32>) outs(%broadcasted_25 : tensor<?x16x?x?xf32>) -> tensor<?x16x?x?xf32>
    %34 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%33 : tensor<?x16x?x?xf32>) outs(%32 : tensor<?x16x?x?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %60 = arith.addf %in, %cst_15 : f32
      linalg.yield %60 : f32
    } -> tensor<?x16x?x?xf32>
    %35 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%34 : tensor<?x16x?x?xf32>) outs(%32 : tensor<?x16x?x?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %60 = arith.cmpf ult, %in, %cst : f32
      %61 = arith.select %60, %cst, %in : f32
      linalg.yield %61 : f32
    } -> tensor<?x16x?x?xf32>
    %36 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%35 : tensor<?x16x?x?xf32>) outs(%32 : tensor<?x16x?x?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %60 = arith.cmpf ugt, %in, %cst_16 : f32
      %61 = arith.select %60, %cst_16, %in : f32
      linalg.yield %61 : f32
    } -> tensor<?x16x?x?xf32>
    %37 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%33, %36 : tensor<?x16x?x?xf32>, tensor<?x16x?x?xf32>) outs(%32 : tensor<?x16x?x?xf32>) {
    ^bb0(%in: f32, %in_28: f32, %out: f32):
      %60 = arith.mulf %in, %in_28 : f32
      linalg.yield %60 : f32
    } -> tensor<?x16x?x?xf32>
    %38 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%37 : tensor<?x16x?x?xf32>) outs(%32 : tensor<?x16x?x?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %60 = arith.divf %in, %cst_16 : f32
      linalg.yield %60 : f32
    } -> tensor<?x16x?x?xf32>
    %39 = tensor.empty(%dim) : tensor<?x16x1x1xf32>
    %40 = linalg.fill ins(%cst : f32) outs(%39 : tensor<?x16x1x1xf32>) -> tensor<?x16x1x1xf32>
    %41 = linalg.generic {indexing_maps = [#map1, #map3], iterator_types = ["parallel", "parallel", "reduction", "reduction"]} ins(%38 : tensor<?x16x?x?xf32>) outs(%40 : tensor<?x16x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %60 = arith.addf %in, %out : f32
      linalg.yield %60 : f32
    } -> tensor<?x16x1x1xf32>
    %42 = arith.muli %22, %25 : i64
    %43 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%41 : tensor<?x16x1x1xf32>) outs(%39 : tensor<?x16x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %60 = arith.sitofp %42 : i64 to f32
      %61 = arith.divf %in, %60 : f32
      linalg.yield %61 : f32
    } -> tensor<?x16x1x1xf32>
    %collapsed_26 = tensor.collapse_shape %43 [[0], [1, 2, 3]] : tensor<?x16x1x1xf32> into tensor<?x16xf32>
    %44 = tensor.empty() : tensor<16x5xf32>
    %transposed = linalg.transpose ins(%cst_3 : tensor<5x16xf32>) outs(%44 : tensor<16x5xf32>) permutation = [1, 0] 
    %45 = tensor.empty(%dim) : tensor<?x5xf32>
    %46 = linalg.fill ins(%cst : f32) outs(%45 : tensor<?x5xf32>) -> tensor<?x5xf32>
    %47 = linalg.matmul ins(%collapsed_26, %transposed : tensor<?x16xf32>, tensor<16x5xf32>) outs(%46 : tensor<?x5xf32>) -> tensor<?x5xf32>
    %48 = linalg.generic {indexing_maps = [#map4, #map5, #map4], iterator_types = ["parallel", "parallel"]} ins(%47, %cst_2 : tensor<?x5xf32>, tensor<5xf32>) outs(%45 : tensor<?x5xf32>) {
    ^bb0(%in: f32, %in_28: f32, %out: f32):
      %60 = arith.addf %in, %in_28 : f32
      linalg.yield %60 : f32
    } -> tensor<?x5xf32>
    %49 = tensor.empty(%dim) : tensor<?xi64>
    %50 = linalg.fill ins(%c0_i64 : i64) outs(%49 : tensor<?xi64>) -> tensor<?xi64>
    %51 = tensor.empty(%dim) : tensor<?xf32>
    %52 = linalg.fill ins(%cst_1 : f32) outs(%51 : tensor<?xf32>) -> tensor<?xf32>
    %53:2 = linalg.generic {indexing_maps = [#map4, #map6, #map6], iterator_types = ["parallel", "reduction"]} ins(%48 : tensor<?x5xf32>) outs(%52, %50 : tensor<?xf32>, tensor<?xi64>) {
    ^bb0(%in: f32, %out: f32, %out_28: i64):
      %60 = linalg.index 1 : index
      %61 = arith.index_cast %60 : index to i64
      %62 = arith.maximumf %in, %out : f32
      %63 = arith.cmpf ogt, %in, %out : f32
      %64 = arith.select %63, %61, %out_28 : i64
      linalg.yield %62, %64 : f32, i64
    } -> (tensor<?xf32>, tensor<?xi64>)
    %expanded_27 = tensor.expand_shape %53#0 [[0, 1]] output_shape [%dim, 1] : tensor<?xf32> into tensor<?x1xf32>
    %54 = linalg.generic {indexing_maps = [#map4, #map7, #map4], iterator_types = ["parallel", "parallel"]} ins(%48, %expanded_27 : tensor<?x5xf32>, tensor<?x1xf32>) outs(%45 : tensor<?x5xf32>) {
    ^bb0(%in: f32, %in_28: f32, %out: f32):
      %60 = arith.subf %in, %in_28 : f32
      linalg.yield %60 : f32
    } -> tensor<?x5xf32>
    %55 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%54 : tensor<?x5xf32>) outs(%45 : tensor<?x5xf32>) {
    ^bb0(%in: f32, %out: f32):
      %60 = math.exp %in : f32
      linalg.yield %60 : f32
    } -> tensor<?x5xf32>
    %56 = tensor.empty(%dim) : tensor<?x1xf32>
    %57 = linalg.fill ins(%cst : f32) outs(%56 : tensor<?x1xf32>) -> tensor<?x1xf32>
    %58 = linalg.generic {indexing_maps = [#map4, #map7], iterator_types = ["parallel", "reduction"]} ins(%55 : tensor<?x5xf32>) outs(%57 : tensor<?x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %60 = arith.addf %in, %out : f32
      linalg.yield %60 : f32
    } -> tensor<?x1xf32>
    %59 = linalg.generic {indexing_maps = [#map4, #map7, #map4], iterator_types = ["parallel", "parallel"]} ins(%55, %58 : tensor<?x5xf32>, tensor<?x1xf32>) outs(%45 : tensor<?x5xf32>) {
    ^bb0(%in: f32, %in_28: f32, %out: f32):
      %60 = arith.divf %in, %in_28 : f32
      linalg.yield %60 : f32
    } -> tensor<?x5xf32>
    return %59 : tensor<?x5xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_5_torch.float32: "0x0400000000F032BACC0FF8BDF08F7F3E0E077A3E601241BE",
      torch_tensor_5_16_torch.float32: "0x0400000020CA3A3C10D766BEE84E543E6ED7093E80767E3E9655013E48FA28BE48A7553E20235C3C80CCF23DAC444DBEC84393BD545C7BBE906BC7BDA0E85C3D5C0049BE1035A33D2C6C093E18A70E3D0C492BBE5A7B46BEE4F59DBD20BFE03D7A847C3E1A35133EB09FE6BC0084B33DF0267BBE62A65ABE3CE7EE3D960011BE2C52F63DF8B734BE6499FDBD48DD52BE5A97053E60AED0BC9404453E686E1E3EDCA70D3E20B6033C944C9EBD68A65EBD1817083DA4CDFD3DDC5933BEEADA563EE0ADDEBC9A8356BEC4820ABE6A83623E741E6A3EAA206DBE6E8E343EF84B003EF887173E24B6583EA6F809BE5CADA13D0487D13DE84A97BDA857AB3D2C4F93BD60461E3E880E8EBD14DFBEBD40E5803D689AB53D1026FABD300AB53C745C143EF0C4CBBCA8D19B3DB8F976BDB074B33DE67139BE0E8916BE74F101BE4C446B3E64C589BD",
      torch_tensor_16_torch.float32: "0x040000002FA5993ED3F6BD3C584B71BE88B601BECD1C9E3D8AFE89BE53DD333E8A57A4BE3F03AEBEADE3AFBE85E392BD5C72733EBC54ABBE0076963EE1D210BE1C12D43D",
      torch_tensor_16_8_1_1_torch.float32: "0x04000000E7318E3DAB6786BE9B1D713DED331A3E5E4E0F3EB44A36BDBD6594BE2A3D5FBD457AFB3D811904BE4C6C093EAD1A713E000A3DBED280643BDFB3153EA901E33CDDEEF13C0ED3343DD54E8EBEAA9DE33C6BB37A3E771EA33EDFC9543EA00E423DC313293EDB1F30BE350296BE8FA99BBE2F96B43E7BD1653EDB407ABE1CA50D3E2FB3883E1AF3B43E4A489E3ED43E8C3E5E00A6BDE11BFEBD2FA0943E0CE14A3E05DE59BE50BDA23E0EEC2E3E315C453ED2EA62BED6BCCF3D96D5FDBDCE708D3E784A82BD39F20C3EA99C803D33091A3EB90FF6BD0A85303E9DDF7CBE5789A33DD2F374BE1695B2BE5E5E91BECBE88E3E36E0433ECFD5A93EB804913E93A8A1BE031177BE20FF69BD9E1E6BBEFC657B3E1EDA88BEA2A330BE98E1AEBEBD8B4DBE63E2943E1E36943E9994813E1CC58B3EBFF5A03ECF68B9BD3A4C1F3E9046A13ED389EF3DF3F5B43EAAC63B3E8C0F613EE06BFDBD53B72D3E0767263D16ECACBDB3154CBE59254BBE794A8BBE2B0C733E3AB1803E81D124BDB88151BE2CE98B3E0C85673E594BD73C65EE2ABE8D5DA63E660D143E846B89BE2140AD3E1A76893EB5F503BE8D854B3ED6B44DBE53F262BD28B4993E92586F3C290580BEAF02F2BD1B8CC4BD03B28BBDDC960A3D7B69A73EC5119B3C83895FBEBF72943CC8972D3EF395333EC770A5BE739181BD068686BE077A1ABEAD70023E1C8C80BE5A94063E",
      torch_tensor_8_torch.float32_5: "0x040000001B0C6C3EC6187EBE1ED50B3E908CE5BDB3AE24BE8046753DD84E31BE2B4A9D3D",
      torch_tensor_8_1_3_3_torch.float32: "0x04000000C4E693BEC816293E0B2073BEE0C8C1BDBB0BE5BD4B304ABD56F36E3B64C48C3E56722A3D6BDD983E40CC503EB3CB57BEE316193E864971BE68AA10BEABC9C83D4069E13DF709803EE0C2DBBDABE20B3AF8B92F3EE70CA5BE03C7763ECB208DBEAB8A963B2B2168BD63C533BE2075343DA2208D3E8B8EC7BDC8A54ABE067AFCBDEF27A9BE68131A3E16EE23BE16C963BE83A444BE6E40443EDBC2343E8BFD823E769EF73DB0FBE3BD1BC5BEBD20AEC93D3F4B8C3E9B9CB93D138021BEFE7320BE2C5CA1BE207D933DE08C3FBE8B2998BE52A7953E6BAA5DBE8B521BBD6094C33D2BFD2D3C4EAD65BE1EF489BE1009883E40545E3DDA968D3E8BDBE4BD4B15C93D101C9CBD2BDF72BC18E34FBEE6E0E63D00D6D73DAB51E1BB808899BD766852BE",
      torch_tensor_8_torch.float32_4: "0x040000000000000000000000000000000000000000000000000000000000000000000000",
      torch_tensor_8_torch.float32_3: "0x040000000000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F",
      torch_tensor_8_torch.float32_2: "0x040000000000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F",
      torch_tensor_8_torch.float32_1: "0x040000000000000000000000000000000000000000000000000000000000000000000000",
      torch_tensor_8_torch.float32: "0x04000000F7251ABE7B94CEBDB7211F3E3CEE1FBE8B6962BCBCF2423E8E608E3D3E8CB23B",
      torch_tensor_8_3_3_3_torch.float32: "0x040000008BDABCBAC56ED33D543222BEDB0711BECCCD97BDC461533D56E479BBFC401C3ED7E88BBC6E96503D293A6EBD9CF21ABDFC443CBEE48302BE0379A2BDB69AE93B09D19B3DDD7DEC3DE29905BEE2A1ABBD58288F3DC5A4233E2D3A22BD0E78133E221DFEBC43D2A63CF270323EA2D036BEEC1FF8BD619047BD88A299BD87442A3EDB78FFBD416FB5BD28AE09BE299138BEFD12E6BD6966293E1CDFAF3D1C07BF3D9AD3253C6511CABD395D053D8F0038BE34650EBE9A30CBBD2EADF83D6317E73D54CCAEBDFC8AE3BB3613FC3DA8E9433E206D9C3D15FBD43CCB21043EBA11E8BDF4E3123DE2C918BEF29508BEE89ACBBD3456B23DB1819E3DF077E9BDC6246E3DE15ED83DF6FCC6BCD7C7F03BADA5363D8C83F43D72393D3EAEDD17BE887090BD6AE69A3D0448233EA57D2B3E94E22D3ED9E01C3D215E2BBEE807913C2093F6BDC0A837BE1F182F3EE0D7153EEC9444BE0C8B133DFCCA04BD34B801BD566BB4BD7091973DFF72E9BDCD7C903D9451C73D76130D3E5D5F933DC90B43BE0CADFFBD86CCC43DB5FC243DF5BA19BEC5F3E2BD7664393EDEC9043E9FDAABBDA06546BD3ABA3BBE7BB262BB8C6714BEAA0218BE15BC2DBC1BB6EC3C4F69A1BD5EDFE93D27D9EFBD7ED0323E210D073E512F26BE7F3044BDB8460E3C4105E63C6CF53A3DBAAB9A3D11DF3C3CA84FC0BD6D80BA3DC2093DBEAC9BE9BD335445BD62FDBFBDEFE189BD9E8521BE9CAD27BDBD7F283D366200BEB1D021BC6A120D3EE211A2BC6E43AF3BE10188BC44881F3DBD9BFA3D3AAC3A3EAE4CFA3D91193B3E9E0964BCFE0731BE0CDABABD6C2F063EF984A3BA9EE7C3BD260417BE656D38BEE85326BE29E41FBDC425D83D4B16D53D3D0F3EBE28DBF53D51351ABE4AA626BDE5CF9FBD7BD517BDACC51ABDFBD630BE21282ABEAAB2F6BC201B233B020CB3BDAD78943D9E5F31BE4FCB54BC644E2D3E01C4A0BD2EF4313E0DBD8E3DD4D831BEB45EF93DE0ECB5BC20F2AFBD38961D3E1C401FBEF52BA93C4D0A25BDB9BA0C3EF60A5C3DA462BD3D7B318B3D728F3DBD56C725BD9C6622BEAE8FD53DE8771C3EE5D6063E14020BBEC6A00C3CACEB0ABE74F7D8BD90AAE5BDD3B1863D35DFEABD729589BB25A5043CFF11FE3DE4F714BE4B4A07BE54DCE4BD63EF093EC2AD8DBDB339263EF0858E3DE4A1C73C2FC6BBBAD9D31BBDDACDC53CA0FF33BD933DB1BA2E28C93C"
    }
  }
#-}
