#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
module {
  func.func @main(%arg0: tensor<?x3x?x?xf32>) -> tensor<?x2x?x?xf32> {
    %c0 = arith.constant 0 : index
    %c3 = arith.constant 3 : index
    %c2 = arith.constant 2 : index
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %cst_1 = arith.constant dense_resource<torch_tensor_2_torch.float32> : tensor<2xf32>
    %cst_2 = arith.constant dense_resource<torch_tensor_2_7_3_3_torch.float32> : tensor<2x7x3x3xf32>
    %cst_3 = arith.constant dense_resource<torch_tensor_4_3_3_3_torch.float32> : tensor<4x3x3x3xf32>
    %cst_4 = arith.constant dense_resource<torch_tensor_4_torch.float32> : tensor<4xf32>
    %cst_5 = arith.constant 2.000000e+00 : f32
    %dim = tensor.dim %arg0, %c0 : tensor<?x3x?x?xf32>
    %dim_6 = tensor.dim %arg0, %c2 : tensor<?x3x?x?xf32>
    %dim_7 = tensor.dim %arg0, %c3 : tensor<?x3x?x?xf32>
    %padded = tensor.pad %arg0 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<?x3x?x?xf32> to tensor<?x3x?x?xf32>
    %0 = tensor.empty(%dim, %dim_6, %dim_7) : tensor<?x4x?x?xf32>
    %broadcasted = linalg.broadcast ins(%cst_4 : tensor<4xf32>) outs(%0 : tensor<?x4x?x?xf32>) dimensions = [0, 2, 3] 
    %1 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded, %cst_3 : tensor<?x3x?x?xf32>, tensor<4x3x3x3xf32>) outs(%broadcasted : tensor<?x4x?x?xf32>) -> tensor<?x4x?x?xf32>
    %2 = arith.index_cast %dim_6 : index to i64
    %3 = arith.index_cast %dim_7 : index to i64
    %4 = arith.sitofp %2 : i64 to f32
    %5 = arith.mulf %4, %cst_5 : f32
    %6 = math.floor %5 : f32
    %7 = arith.fptosi %6 : f32 to i64
    %8 = arith.sitofp %3 : i64 to f32
    %9 = arith.mulf %8, %cst_5 : f32
    %10 = math.floor %9 : f32
    %11 = arith.fptosi %10 : f32 to i64
    %12 = arith.index_cast %7 : i64 to index
    %13 = arith.index_cast %11 : i64 to index
    %14 = tensor.empty(%dim, %12, %13) : tensor<?x4x?x?xf32>
    %15 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} outs(%14 : tensor<?x4x?x?xf32>) {
    ^bb0(%out: f32):
      %20 = linalg.index 0 : index
      %21 = linalg.index 1 : index
      %22 = linalg.index 2 : index
      %23 = linalg.index 3 : index
      %24 = arith.index_cast %22 : index to i64
      %25 = arith.sitofp %24 : i64 to f32
      %26 = arith.divf %25, %cst_5 : f32
      %27 = math.floor %26 : f32
      %28 = arith.subf %4, %cst_0 : f32
      %29 = arith.maximumf %27, %cst : f32
      %30 = arith.minimumf %29, %28 : f32
      %31 = arith.fptosi %30 : f32 to i64
      %32 = arith.index_cast %31 : i64 to index
      %33 = arith.index_cast %23 : index to i64
      %34 = arith.sitofp %33 : i64 to f32
      %35 = arith.divf %34, %cst_5 : f32
      %36 = math.floor %35 : f32
      %37 = arith.subf %8, %cst_0 : f32
      %38 = arith.maximumf %36, %cst : f32
      %39 = arith.minimumf %38, %37 : f32
      %40 = arith.fptosi %39 : f32 to i64
      %41 = arith.index_cast %40 : i64 to index
      %extracted = tensor.extract %1[%20, %21, %32, %41] : tensor<?x4x?x?xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x4x?x?xf32>
    %16 = tensor.empty(%dim, %12, %13) : tensor<?x3x?x?xf32>
    %17 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} outs(%16 : tensor<?x3x?x?xf32>) {
    ^bb0(%out: f32):
      %20 = linalg.index 0 : index
      %21 = linalg.index 1 : index
      %22 = linalg.index 2 : index
      %23 = linalg.index 3 : index
      %24 = arith.index_cast %22 : index to i64
      %25 = arith.sitofp %24 : i64 to f32
      %26 = arith.divf %25, %cst_5 : f32
      %27 = math.floor %26 : f32
      %28 = arith.subf %4, %cst_0 : f32
      %29 = arith.maximumf %27, %cst : f32
      %30 = arith.minimumf %29, %28 : f32
      %31 = arith.fptosi %30 : f32 to i64
      %32 = arith.index_cast %31 : i64 to index
      %33 = arith.index_cast %23 : index to i64
      %34 = arith.sitofp %33 : i64 to f32
      %35 = arith.divf %34, %cst_5 : f32
      %36 = math.floor %35 : f32
      %37 = arith.subf %8, %cst_0 : f32
      %38 = arith.maximumf %36, %cst : f32
      %39 = arith.minimumf %38, %37 : f32
      %40 = arith.fptosi %39 : f32 to i64
      %41 = arith.index_cast %40 : i64 to index
      %extracted = tensor.extract %arg0[%20, %21, %32, %41] : tensor<?x3x?x?xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x3x?x?xf32>
    %concat = tensor.concat dim(1) %15, %17 : (tensor<?x4x?x?xf32>, tensor<?x3x?x?xf32>) -> tensor<?x7x?x?xf32>
    %dim_8 = tensor.dim %15, %c0 : tensor<?x4x?x?xf32>
    %dim_9 = tensor.dim %15, %c2 : tensor<?x4x?x?xf32>
    %dim_10 = tensor.dim %15, %c3 : tensor<?x4x?x?xf32>
    %padded_11 = tensor.pad %concat low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<?x7x?x?xf32> to tensor<?x7x?x?xf32>
    %18 = tensor.empty(%dim_8, %dim_9, %dim_10) : tensor<?x2x?x?xf32>
    %broadcasted_12 = linalg.broadcast ins(%cst_1 : tensor<2xf32>) outs(%18 : tensor<?x2x?x?xf32>) dimensions = [0, 2, 3] 
    %19 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded_11, %cst_2 : tensor<?x7x?x?xf32>, tensor<2x7x3x3xf32>) outs(%broadcasted_12 : tensor<?x2x?x?xf32>) -> tensor<?x2x?x?xf32>
    return %19 : tensor<?x2x?x?xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_2_torch.float32: "0x04000000FD0CE2BDBA728D3D",
      torch_tensor_2_7_3_3_torch.float32: "0x0400000064C1F63D690A96BD8539D43D9142CDBDD644F8BC5B5B8C3DD6D852BD43C0D83D8B8FB1BD55AED8BD19B268BDADD6A63CAE93ED3D8D5C76BD9B8D383D726001BD90D2DFBCCAB9BD3DFBF6C7BD973E5B3CDDA5F23D8BD28DBCE756C83D9BEB1EBD09B3CF3D1D98F9BDD3BF94BCA748B5BC453E273DA7754A3D701DC63D87C499BC16B6A3BB93B2B03DEBA00BBD3A31E23D9BCBABBD9D5D5FBC39BDDDBBF843663D9967B03D4897A3BC86C4D5BD90B27F3DBE5D1A3DC14B4F3DA02A9FBD1D10A63D7363F43DD31C333CB501F1BD4C21B53DE14FBFBDF63FED3C55FB953C718771BD79AF333DEDC8E6BDC511EB3C0C93A3BD5C355FBCD7C1843C68D2DB3D7B3776BDA04CA53D691C83BCD51575BDDEAFE0BDD5BDECBD1EFDFB3DB7B300BD2A35CE3B26E80B3D1663AF3D7337DC3DFE42D13D5A2ABFBDE55BA5BCAFAE98BD1D6C93BDF9D1F43C8731F23D2FB4CEBD39289C3DD7C685BD8A06C9BCCECFCC3DE26DE9BCD4F43B3CF35DB4BDEEA3DB3D336B85BC53B7BCBDA21A173D9975B7BD65BECCBD597FFB3B8D92CC3D7F0812BDEFE2723DACB9DD3D1723AB3D655987BDB54662BC706422BD997BCFBD65565A386825C23D9763D93D2297403C9B69EA3C7B685FBD6BC4C23D53BB56BDA63CB3BD97EF9E3CD9A79A3DCCA1E8BDBD3EE93D69A3393D55C6B4BD2C52DEBC31DBDF3DFBF6C5BD34D416BDDF40293D",
      torch_tensor_4_3_3_3_torch.float32: "0x0400000000C21FBE786015BE164E73BA3DEF48BD97FD00BEC25D8DBDFAED143DF0EECDBD08AB2E3D9CC334BD17FCBEBD6298D83CA10A223EF43B05BE9469123C665891BD8C62413EC3F83ABE1CEC3CBE5030423EF55DF9BD7E21173DE41088BC470E26BD420F30BD7E73FA3D6FB5163C80DE3FBEE9AEE8BD985C86BD2B56C63D520FFFBDF4D1393E74922FBD588B0DBD386A1A3EC118C63D5D23273E9EFCE33D61206FBDF1BF02BEB5996ABC041A233ECB4784BD7AC136BE7B91A13D47D73F3EA96860BD7D2D23BED5C032BE978A453D83C06EBCD808C7BDEB551F3D64AD953D8DBB1C3E3300193EE9FBEBBCD5C42DBE751332BE4D00383E0D3BAE3DBCCEAB3D16822ABE287D363E1EB13A3EF9EC313E8F3E26BEA8B794BD6F8907BE129E3A3E665AA9BD05F2B3BD6E7ECE3D3C53B6BD201FC2BD3DE789BC8F8997BC2E8319BE414A243EDCDCADBD79CE8B3D45682B3E2AC5C63D3935DF3C6DAD273E0AEED33CB759B6BD556D3A3EC8913A3DBE4640BE586A60BDA73C06BEDEC72C3E332E02BD1AA233BEEE3646BC0B86F73D5ACB4C3D9841793D5C6B923C23F1923D9E1040BDC0C99CBDB43338BE937514BE00D2AA3DCF5FE9BD",
      torch_tensor_4_torch.float32: "0x04000000A72EE23C5F9C7B3D7B405F3C058AFFBD"
    }
  }
#-}
