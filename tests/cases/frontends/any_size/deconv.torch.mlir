#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
module {
  func.func @main(%arg0: tensor<?x3x?x?xf32>) -> tensor<?x2x?x?xf32> {
    %c1_i64 = arith.constant 1 : i64
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %c2 = arith.constant 2 : index
    %c2_i64 = arith.constant 2 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant dense_resource<torch_tensor_2_torch.float32> : tensor<2xf32>
    %cst_1 = arith.constant dense_resource<torch_tensor_4_2_4_4_torch.float32> : tensor<4x2x4x4xf32>
    %cst_2 = arith.constant dense_resource<torch_tensor_4_3_3_3_torch.float32> : tensor<4x3x3x3xf32>
    %cst_3 = arith.constant dense_resource<torch_tensor_4_torch.float32> : tensor<4xf32>
    %c-1_i64 = arith.constant -1 : i64
    %c5 = arith.constant 5 : index
    %dim = tensor.dim %arg0, %c0 : tensor<?x3x?x?xf32>
    %dim_4 = tensor.dim %arg0, %c2 : tensor<?x3x?x?xf32>
    %dim_5 = tensor.dim %arg0, %c3 : tensor<?x3x?x?xf32>
    %padded = tensor.pad %arg0 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<?x3x?x?xf32> to tensor<?x3x?x?xf32>
    %0 = arith.index_cast %dim_4 : index to i64
    %1 = arith.addi %0, %c-1_i64 : i64
    %2 = arith.floordivsi %1, %c2_i64 : i64
    %3 = arith.addi %2, %c1_i64 : i64
    %4 = arith.index_cast %3 : i64 to index
    %5 = arith.index_cast %dim_5 : index to i64
    %6 = arith.addi %5, %c-1_i64 : i64
    %7 = arith.floordivsi %6, %c2_i64 : i64
    %8 = arith.addi %7, %c1_i64 : i64
    %9 = arith.index_cast %8 : i64 to index
    %10 = tensor.empty(%dim, %4, %9) : tensor<?x4x?x?xf32>
    %broadcasted = linalg.broadcast ins(%cst_3 : tensor<4xf32>) outs(%10 : tensor<?x4x?x?xf32>) dimensions = [0, 2, 3] 
    %11 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%padded, %cst_2 : tensor<?x3x?x?xf32>, tensor<4x3x3x3xf32>) outs(%broadcasted : tensor<?x4x?x?xf32>) -> tensor<?x4x?x?xf32>
    %12 = tensor.empty() : tensor<2x4x4x4xf32>
    %13 = linalg.fill ins(%cst : f32) outs(%12 : tensor<2x4x4x4xf32>) -> tensor<2x4x4x4xf32>
    %14 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} outs(%13 : tensor<2x4x4x4xf32>) {
    ^bb0(%out: f32):
      %31 = linalg.index 0 : index
      %32 = linalg.index 1 : index
      %33 = linalg.index 2 : index
      %34 = linalg.index 3 : index
      %35 = arith.subi %c3, %33 : index
      %36 = arith.subi %c3, %34 : index
      %extracted = tensor.extract %cst_1[%32, %31, %35, %36] : tensor<4x2x4x4xf32>
      linalg.yield %extracted : f32
    } -> tensor<2x4x4x4xf32>
    %15 = arith.subi %4, %c1 : index
    %16 = arith.muli %15, %c2 : index
    %17 = arith.addi %16, %c5 : index
    %18 = arith.subi %9, %c1 : index
    %19 = arith.muli %18, %c2 : index
    %20 = arith.addi %19, %c5 : index
    %21 = tensor.empty(%dim, %17, %20) : tensor<?x4x?x?xf32>
    %22 = linalg.fill ins(%cst : f32) outs(%21 : tensor<?x4x?x?xf32>) -> tensor<?x4x?x?xf32>
    %inserted_slice = tensor.insert_slice %11 into %22[0, 0, 2, 2] [%dim, 4, %4, %9] [1, 1, 2, 2] : tensor<?x4x?x?xf32> into tensor<?x4x?x?xf32>
    %23 = arith.muli %2, %c2_i64 : i64
    %24 = arith.addi %23, %c2_i64 : i64
    %25 = arith.index_cast %24 : i64 to index
    %26 = arith.muli %7, %c2_i64 : i64
    %27 = arith.addi %26, %c2_i64 : i64
    %28 = arith.index_cast %27 : i64 to index
    %29 = tensor.empty(%dim, %25, %28) : tensor<?x2x?x?xf32>
    %broadcasted_6 = linalg.broadcast ins(%cst_0 : tensor<2xf32>) outs(%29 : tensor<?x2x?x?xf32>) dimensions = [0, 2, 3] 
    %30 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%inserted_slice, %14 : tensor<?x4x?x?xf32>, tensor<2x4x4x4xf32>) outs(%broadcasted_6 : tensor<?x2x?x?xf32>) -> tensor<?x2x?x?xf32>
    return %30 : tensor<?x2x?x?xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_2_torch.float32: "0x04000000688BCBBCF4C4E9BD",
      torch_tensor_4_2_4_4_torch.float32: "0x0400000030E168BDE64E263A7B380BBD893C76BC592C0DBEEE7E8EBA0A4116BE77C51BBD71D1D13D63BEFBBD6608F4BD7CCD30BD877E46BD8727F53C936AF03CAB96B73DC266F9BD5F654CBC2D7CCA3D9A931C3ECD4553BC9E7BD1BD2825503D3D2CCE3D022FE2BDB216D2BD3C05A03DC8EE4ABCF7F82ABEFFBED0BD8ED1923DE59675BDBDE3F93D5E1A0F3EB5A9D23C600665BC81D765BD4E7412BC16CC033D95450ABE250D2DBD729216BEF733DE3D328FE6BD7D5E253E3AA73ABD2B67CFBD4FF1AD3DBBE3D73C23B2FA3DE323973D10622EBE69FCE43D925A08BDB802A0BD00EAE53DDC05043E7B1A1FBE6EF282BC7EA7143E79368C3DD480183EEE2378BD44B7C7BD08A91B3EF0E7963D80C62D3EEA3897BDF973E8BD0EBEA9BCB5712ABE01E98D3D8C84053EDAD12D3D6E168FBC4680B33DF5CDE5BDB714313ED4FE33BE17682DBEC6192BBD59DD133E65FF903C160A8B3D3CB004BEC507843D61D2A1BC171D913DE7AFFF3DFD5E9D3D465F76BC006932BC4110E3BD3CF382BD3A44EB3D1F2D91BD25D7E03D558F8FBD03A328BD2E8F763B7D1D26BE435BE7BAC4F791BCD11882BC01BF10BD27B60E3E0797053ED45FF5BD392DA83D09FD0DBE0A1B1ABE5E565D3D1F432A3BB2E4A8BD05982EBE82288CBD6BD7713D408D27BEA2DA2FBE27BBB73C366802BE64961EBE0F7D8BBD7527E9BC437E24BE46BEF1BDA0E73D3C34B22ABE",
      torch_tensor_4_3_3_3_torch.float32: "0x0400000028B6D33D160ADB3D2D911CBE7391A53C376A373E77F6DBBDB64F2F3E6D304F3D84A50A3E00D8A8BD5BB4B53DFCB22EBE363548BC1277833D44666C3DAAE8243EB1A6413EE948333E7E4F043E3A8D0A3E086CCBBC48EF18BE8D5092BDA2FDB0BC9CFCD4BDC578C93D655A8A3D2A61FE3C996A3E3D991D2D3EAE8E8F3D46D12CBE6B0C0FBE52B7AD3DE6D9D63CBB37C03D0FD144BE6CDE35BE19B2F13DC91BFC3D574A32BEE19B953D4FE119BEE73D153E745A773DF1DB423EF04E42BEAAB63DBE1A3D053E5AF62E3EF67AF13D6D04033E48FC25BE23A40E3EE10F3ABE221A303D441601BEBC8C9CBD3C940B3D94F79ABD4F72F9BC65C93ABE9DCF39BEA7AC983D7DD4A6BD12CAEFBD11859BBD091E21BE73891DBE56D7EB3D4351C83D8C00D23C334DD7BD4921833D5FA70D3CFCD60CBEFEA0293D9C70333E95D641BEB9F643BEDCFEC93CB465143E2DD4EFBD5A872D3D5A890A3ECB09733D60972A3DEA9E443E8F62003E7BACDDBD8645883CA65AC93D03CC2D3E011244BE7F6DD53D8BDC64BD5BF940BE09FA2E3DF292D6BDA16ADF3C8BE4FFBDD14C14BEA1C585BCA96684BD6D84E63D62ED873CE6D2193EA5B9133D",
      torch_tensor_4_torch.float32: "0x040000009C7A7DBD3C7B053E2D4D2C3CE9F3133D"
    }
  }
#-}
