#map = affine_map<(d0, d1, d2, d3) -> ()>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d2, d3, d1)>
#map3 = affine_map<(d0, d1, d2, d3) -> (d0, d1)>
#map4 = affine_map<(d0, d1) -> ()>
#map5 = affine_map<(d0, d1) -> (d0, d1)>
#map6 = affine_map<(d0, d1) -> (d0)>
#map7 = affine_map<(d0) -> ()>
#map8 = affine_map<(d0) -> (d0)>
module @jit__lambda {
  func.func public @main(%arg0: tensor<?x16x20x3xf32>) -> tensor<?x5xf32> {
    %c1 = arith.constant 1 : index
    %cst = arith.constant 0xFF800000 : f32
    %cst_0 = arith.constant 0.000000e+00 : f32
    %cst_1 = arith.constant dense<[[3.696910e-01, 0.0895005762, -0.00295768189, 0.132360175, 0.216314688], [-0.212539569, -0.0871200263, 0.0428740978, -0.163187325, -0.0400354676], [0.389361531, -0.290345967, 0.577998817, 0.563803315, -0.514031887], [-0.0423068032, 0.102807477, -0.228261337, -0.222324163, -0.0712247118]]> : tensor<4x5xf32>
    %cst_2 = arith.constant dense<"0xF7C70DBB6B662CBE154485BEBD786B3F4E15BEBC2AE11ABF074047BE374B503E439A19BEEDF6D03EE8F7993E98313BBD931011BE63569ABE9D0757BE5946E2BECAFEB83EE754F43E5DF1C0BEAA81B5BE5CD207BF4B0C94BE12916EBF3C74AFBECB34C73E9761D4BD9F43833E183616BE2138073F90CC743DC5B3EABDB306443F035BC7BD7594BBBE661B783DCAE13EBC97C9A33E1F908DBE8535773E6FFB823E111D4DBE2198483DFF347FBE7728343FCB4F58BE3A2F0BBE75B6A3BE2CA8D4BD060EE7BA65DD6B3EA08A3BBE6F4764BDA192D9BE902D7EBE63A5533F5AEF9F3EB10D70BE9A6CCDBE7BD995BED73AD5BBACB12A3CE7AA64BE2B9EC5BE347ADA3EFEC10A3E7522E6BD029387BDF9AB22BE017D61BF11200E3D856FA4BE28039ABE4AB044BE8DF6603E25CBB3BE3F4EDCBE0490443EFDBD673ECF4A93BEC1C42C3ED22DB3BD2A1DB93DFAAEC1BE7DDD7F3E12D2B83E7BB5433EA4852B3EFADA90BF8421A03D3D23FABB85B034BDACB641BEA210883C7734FD3D4B12A2BD4B550EBEE4E3BC3ECEC8A9BE5A3B9E3E6544593D2D1577BE362AB2BD9F4F8DBE3C614F3E38C0D53D3C0C2BBEFD4CA9BED75FB93DEF0D933ED2E10BBD9584003EF507E7BDDE0EA63CD8F6B2BDD5A8B43DADE6E7BE35E5453E41458DBD2D54DC3D2816D1BD76D4C43DE3BEA4BE74A7B63E0DD502BF89A09FBE12CB903D4DB1E03E7CE1AA3DA15098BDD4E4DABE710A6BBD2366C3BBEFD5013FEB1D3F3E62DEEABE1AA81B3FAFB1F2BDC41587BE6388E23E3D8F74BC70BBE1BD106C863D62C6813E9293983E293BD3BEBF7B193F1D70913E2CFBE8BD087E7BBE1FD794BE819B173D131247BE24F86ABEA537793E7DFDDF3DB16CF2BD968F613E8407D23E5A1DA8BECE5439BE66C9903ECADB5C3EA6488B3D448CB23E3B26A7BE1132E3BE751885BE0A95163DD18E74BE65AC15BE91C295BE89983EBED8559ABE71C5E13DC730743ECF9713BE2FB07EBD437E32BE4C33233E37DDDA3CCDDCF43EB643A8BEB7B8DE3DE864083E5774DDBDFE42333E04F5DCBE5DB9223F5723CEBE4B488D3E5734ACBE91C6B03EB967ECBD8AAB423DFD18833CA112A93E0B8FC5BD36E163BF757D69BEE7BE613DD44F07BE2E7D6C3E48F49B3EFE9435BD3ECFE4BE979BD43E665BA63EB3D2B7BDA4EA213F5E59D6BD5FA9AEBE8B893FBD268EA53E2CFE8FBEA6DA153FD9B489BE6A99923E4442273E294E3DBD4AF8A53E7D5EE6BEE685D03E88829CBCD8A226BE7325663EEDCCA23E2D7B6C3ED98F193FE1FFA53E8925C53EA1D825BE7CE5023DC0F22C3ECE69AEBB1F53B93D3EE6023E06AD813EC9B6F9BCA9EAD6BD66757EBE58F888BEA916B43E53B8CFBCD4BF713E6D46C7BEF0D914BFF223A1BE351FB03E840EA43E2901CC3D3B6D76BEF5BA20BDADF1B6BD9FF3D3BD577740BF0AC783BE169B69BD5EECE83E6585453D2C2DD73EBFE4F1BD7B409BBDE0BC95BFC8550E3E5B11283EEA74073F768815BEAD64E73CFBBC58BE4FACB4BE18115BBE95F7D3BDFE31D03E72ED2D3AFADA72BEE8562E3D05AD853D0EBD4FBEC799AF3E740611BFAB3383BDED4E4C3E5095CDBE4DF4DD3DA096C63E2A5E0B3EE6CD01BF97B35FBE"> : tensor<3x3x8x4xf32>
    %cst_3 = arith.constant dense<"0x4F7F1A3D995422BDE3BC443EB9E6003DC28E24BEFD29DE3D5F4BC83EBE78913EFE2F58BE675EC2BE4C783FBE1E204B3CF88F32BFF46C86BD375FBFBEDAF360BE463227BEB755C2BDE3E7FC3D4C21A03E82F11DBD88E3D13E0B594CBEC2F7D73DE5C58A3E6D0BE73C2A6764BEB8938DBE069D0CBEB349873DCE139BBE798480BDDDA743BDD425263EF6E2833D4B57DA3D2DDB48BEED441FBD58D6703E1A64E53E7964C1BEE889E83EFAB9CE3ED504703E467BA23DCBDFC0BDB5F3DF3E408C163F965D0A3FFDFFC93E1593DB3D0699B9BEC624AFBA4BAB493E6FE4C5BE54C3F23DDC0D043E07D3553E6AE1B5BE69464BBEAB1206BE7CAEB3BE5D95053F025818BE731ECA3DF2DD9EBDB038F33EB6CECA3EE190423EC43A29BF9ABB7F3C4607523E60359A3E30D23DBE34EE0B3F76D1CABEAF384BBEAA9F8F3EFE1C713CA4C8193F03A7673D698442BE9BF9E7BD9D99A7BE6E40C4BE95A9413EBD88323E20D8C63E9DD067BE34B9013F2E92B0BD41D4F13EAAF304BEC3F061BED877993D646E9E3E3DD9453DDDDF33BEE802CEBE0546D7BE976C1A3E1A05983E9CE249BDC005A5BE6B19863E24ABC4BEF50D5BBED6C63E3E94CF2CBFAF62ED3D19AE32BE6C48063D490BBABCB15B783DE83F553EA0F868BE4A43DA3E570E5F3EEB98813E51ECB23E76F2713E86A6813E64C7B93C0927DBBE84F125BD18656CBE7C88DABE1DCB9E3D8DA82EBE902D9EBE7934A0BE5CEAA43D395EDC3D2521CB3E6AC988BBCE06A03E4D63D73E5BAAB03EC5A735BFD0B9BC3E9CA9D03DBD2E023E0715E43D7F2AEB3D843FC43D2F84DCBDAC0B12BF9DD505BD0CE876BEC1E9A53E0C6BB1BD2826CD3CDE7F82BEFCDC1CBECEBF62BB5527E4BEAEBDB83D735702BD6720B6BE2E2F38BF109C1D3EECD5B6BD90D122BEEA1791BD5F810B3F20C874BC22E0D43C166AE4BE0308FD3E19ED8C3E96E1A33E2E526A3C55CC8C3EE5E8E33D285F3C3EC5033BBDA263E2BE34089E3EDB9A14BFC76A93BD37517BBDEE2EA0BEF7593C3E472A76BDBA3406BE05B21F3EB46712BEEB58D53E1BEFD73D11B711BECF5115BFF3DEC8BEEDEFA63EA7BA78BCBAF3ADBD4967FC3ED303C5BE01EA33BECF2D11BE711F343E88D64BBE25713CBE0B8DF6BE5F0E603E61A5773ECB5712BE4EB6483DEB8CC6BEE6F010BE3DA7D33E32C9263D996F313F5CD371BE6D43323ED13C70BDBAD12D3E"> : tensor<3x3x3x8xf32>
    %cst_4 = arith.constant dense<0.000000e+00> : tensor<f32>
    %cst_5 = arith.constant dense<8.000000e+01> : tensor<f32>
    %cst_6 = arith.constant dense<0xFF800000> : tensor<f32>
    %c0 = arith.constant 0 : index
    %dim = tensor.dim %arg0, %c0 : tensor<?x16x20x3xf32>
    %0 = arith.index_cast %dim : index to i32
    %dim_7 = tensor.dim %arg0, %c0 : tensor<?x16x20x3xf32>
    %1 = tensor.empty(%dim_7) : tensor<?x16x20x8xf32>
    %2 = linalg.fill ins(%cst_0 : f32) outs(%1 : tensor<?x16x20x8xf32>) -> tensor<?x16x20x8xf32>
    %padded = tensor.pad %arg0 low[0, 1, 1, 0] high[0, 1, 1, 0] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst_0 : f32
    } : tensor<?x16x20x3xf32> to tensor<?x18x22x3xf32>
    %3 = linalg.conv_2d_nhwc_hwcf {dilations = dense<1> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>} ins(%padded, %cst_3 : tensor<?x18x22x3xf32>, tensor<3x3x3x8xf32>) outs(%2 : tensor<?x16x20x8xf32>) -> tensor<?x16x20x8xf32>
    %4 = arith.index_cast %0 : i32 to index
    %5 = tensor.empty(%4) : tensor<?x16x20x8xf32>
    %6 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_4 : tensor<f32>) outs(%5 : tensor<?x16x20x8xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<?x16x20x8xf32>
    %7 = tensor.empty(%dim_7) : tensor<?x16x20x8xf32>
    %8 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%3, %6 : tensor<?x16x20x8xf32>, tensor<?x16x20x8xf32>) outs(%7 : tensor<?x16x20x8xf32>) {
    ^bb0(%in: f32, %in_9: f32, %out: f32):
      %48 = arith.maximumf %in, %in_9 : f32
      linalg.yield %48 : f32
    } -> tensor<?x16x20x8xf32>
    %9 = tensor.empty(%dim_7) : tensor<?x8x10x4xf32>
    %10 = linalg.fill ins(%cst_0 : f32) outs(%9 : tensor<?x8x10x4xf32>) -> tensor<?x8x10x4xf32>
    %padded_8 = tensor.pad %8 low[0, 1, 1, 0] high[0, 1, 1, 0] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst_0 : f32
    } : tensor<?x16x20x8xf32> to tensor<?x18x22x8xf32>
    %11 = linalg.conv_2d_nhwc_hwcf {dilations = dense<1> : tensor<2xi64>, strides = dense<2> : tensor<2xi64>} ins(%padded_8, %cst_2 : tensor<?x18x22x8xf32>, tensor<3x3x8x4xf32>) outs(%10 : tensor<?x8x10x4xf32>) -> tensor<?x8x10x4xf32>
    %12 = tensor.empty(%dim_7) : tensor<?x4xf32>
    %13 = linalg.fill ins(%cst_0 : f32) outs(%12 : tensor<?x4xf32>) -> tensor<?x4xf32>
    %14 = linalg.generic {indexing_maps = [#map2, #map3], iterator_types = ["parallel", "parallel", "reduction", "reduction"]} ins(%11 : tensor<?x8x10x4xf32>) outs(%13 : tensor<?x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %48 = arith.addf %out, %in : f32
      linalg.yield %48 : f32
    } -> tensor<?x4xf32>
    %15 = arith.index_cast %0 : i32 to index
    %16 = tensor.empty(%15) : tensor<?x4xf32>
    %17 = linalg.generic {indexing_maps = [#map4, #map5], iterator_types = ["parallel", "parallel"]} ins(%cst_5 : tensor<f32>) outs(%16 : tensor<?x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<?x4xf32>
    %18 = tensor.empty(%dim_7) : tensor<?x4xf32>
    %19 = linalg.generic {indexing_maps = [#map5, #map5, #map5], iterator_types = ["parallel", "parallel"]} ins(%14, %17 : tensor<?x4xf32>, tensor<?x4xf32>) outs(%18 : tensor<?x4xf32>) {
    ^bb0(%in: f32, %in_9: f32, %out: f32):
      %48 = arith.divf %in, %in_9 : f32
      linalg.yield %48 : f32
    } -> tensor<?x4xf32>
    %20 = tensor.empty(%dim_7) : tensor<?x5xf32>
    %21 = linalg.fill ins(%cst_0 : f32) outs(%20 : tensor<?x5xf32>) -> tensor<?x5xf32>
    %22 = linalg.matmul ins(%19, %cst_1 : tensor<?x4xf32>, tensor<4x5xf32>) outs(%21 : tensor<?x5xf32>) -> tensor<?x5xf32>
    %23 = tensor.empty(%dim_7) : tensor<?xf32>
    %24 = linalg.fill ins(%cst : f32) outs(%23 : tensor<?xf32>) -> tensor<?xf32>
    %25 = linalg.generic {indexing_maps = [#map5, #map6], iterator_types = ["parallel", "reduction"]} ins(%22 : tensor<?x5xf32>) outs(%24 : tensor<?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %48 = arith.maximumf %out, %in : f32
      linalg.yield %48 : f32
    } -> tensor<?xf32>
    %26 = arith.index_cast %0 : i32 to index
    %27 = tensor.empty(%26) : tensor<?xf32>
    %28 = linalg.generic {indexing_maps = [#map7, #map8], iterator_types = ["parallel"]} ins(%cst_6 : tensor<f32>) outs(%27 : tensor<?xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<?xf32>
    %29 = tensor.empty(%26) : tensor<?xf32>
    %30 = linalg.generic {indexing_maps = [#map8, #map8, #map8], iterator_types = ["parallel"]} ins(%28, %25 : tensor<?xf32>, tensor<?xf32>) outs(%29 : tensor<?xf32>) {
    ^bb0(%in: f32, %in_9: f32, %out: f32):
      %48 = arith.maximumf %in, %in_9 : f32
      linalg.yield %48 : f32
    } -> tensor<?xf32>
    %31 = arith.cmpi eq, %26, %c1 : index
    %32 = arith.index_cast %0 : i32 to index
    %33 = tensor.empty(%32) : tensor<?x5xf32>
    %34 = linalg.generic {indexing_maps = [#map5], iterator_types = ["parallel", "parallel"]} outs(%33 : tensor<?x5xf32>) {
    ^bb0(%out: f32):
      %48 = linalg.index 0 : index
      %49 = arith.select %31, %c0, %48 : index
      %extracted = tensor.extract %30[%49] : tensor<?xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x5xf32>
    %35 = tensor.empty(%dim_7) : tensor<?x5xf32>
    %36 = linalg.generic {indexing_maps = [#map5, #map5, #map5], iterator_types = ["parallel", "parallel"]} ins(%22, %34 : tensor<?x5xf32>, tensor<?x5xf32>) outs(%35 : tensor<?x5xf32>) {
    ^bb0(%in: f32, %in_9: f32, %out: f32):
      %48 = arith.subf %in, %in_9 : f32
      linalg.yield %48 : f32
    } -> tensor<?x5xf32>
    %37 = tensor.empty(%dim_7) : tensor<?x5xf32>
    %38 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel", "parallel"]} ins(%36 : tensor<?x5xf32>) outs(%37 : tensor<?x5xf32>) {
    ^bb0(%in: f32, %out: f32):
      %48 = math.exp %in : f32
      linalg.yield %48 : f32
    } -> tensor<?x5xf32>
    %39 = tensor.empty(%dim_7) : tensor<?xf32>
    %40 = linalg.fill ins(%cst_0 : f32) outs(%39 : tensor<?xf32>) -> tensor<?xf32>
    %41 = linalg.generic {indexing_maps = [#map5, #map6], iterator_types = ["parallel", "reduction"]} ins(%38 : tensor<?x5xf32>) outs(%40 : tensor<?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %48 = arith.addf %out, %in : f32
      linalg.yield %48 : f32
    } -> tensor<?xf32>
    %42 = arith.cmpi eq, %dim_7, %c1 : index
    %43 = arith.index_cast %0 : i32 to index
    %44 = tensor.empty(%43) : tensor<?x5xf32>
    %45 = linalg.generic {indexing_maps = [#map5], iterator_types = ["parallel", "parallel"]} outs(%44 : tensor<?x5xf32>) {
    ^bb0(%out: f32):
      %48 = linalg.index 0 : index
      %49 = arith.select %42, %c0, %48 : index
      %extracted = tensor.extract %41[%49] : tensor<?xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x5xf32>
    %46 = tensor.empty(%dim_7) : tensor<?x5xf32>
    %47 = linalg.generic {indexing_maps = [#map5, #map5, #map5], iterator_types = ["parallel", "parallel"]} ins(%38, %45 : tensor<?x5xf32>, tensor<?x5xf32>) outs(%46 : tensor<?x5xf32>) {
    ^bb0(%in: f32, %in_9: f32, %out: f32):
      %48 = arith.divf %in, %in_9 : f32
      linalg.yield %48 : f32
    } -> tensor<?x5xf32>
    return %47 : tensor<?x5xf32>
  }
}

