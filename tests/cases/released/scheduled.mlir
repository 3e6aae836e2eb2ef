{-# external_resources: { convopt_weights: { version: "1", file: "scheduled.mlir.npz" } } #-}
builtin.module {
  memref.global "private" constant @b1 : memref<16xf32> = dense<[0.323971808, 8.786700e-01, -1.11376476, 0.540756226, -0.871344328, 0.876862347, 0.273239583, -0.744529605, -0.0176887978, -1.73336887, 3.473930e-02, 0.560869217, 0.279037356, 0.443622023, -0.348065913, -1.33627403]>
  memref.global "private" constant @weights : memref<1x3x3x3x16xf32> = dense_resource<w1b61716d1aae3c71>
  func.func private @stem(%image: memref<1x3x13x11xf32>, %weights: memref<1x3x3x3x16xf32>, %b1: memref<16xf32>, %out: memref<1x13x11x16xf32>) attributes {conv.algorithm = "direct", conv.schedule = "loop-split{loop=out_oh factor=4 func=stem},loop-split{loop=out_f factor=16 func=stem},loop-split{loop=out_ow factor=6 func=stem},loop-reorder{order=out_n,out_oh_o,out_f_o,out_oh_i,out_ow_o,out_ow_i,out_f_i func=stem},loop-fuse-at{buffer=sums loop=out_ow_o width=16 func=stem},loop-fuse-at{buffer=padded loop=out_oh_o func=stem},loop-peel{loop=padded_w at=1 func=stem},loop-peel{loop=padded_w_t at=12 func=stem},loop-vectorize{loop=padded_w_t width=8 func=stem},loop-vectorize{loop=out_f_i width=8 func=stem},loop-split{loop=ow factor=6 func=stem},loop-split{loop=f factor=16 func=stem},loop-reorder{order=ow_o,f_o,ow_i,f_i func=stem},loop-reorder{order=kh,kw,c,ow_i,f_i func=stem},stage-buffer{buffer=sums loop=f_o innermost=3 func=stem},loop-vectorize{loop=f_i_pre width=8 func=stem},loop-unroll{loop=f_i_pre func=stem},loop-vectorize{loop=f_i width=8 func=stem},loop-unroll{loop=f_i func=stem},loop-vectorize{loop=sums_out3 width=8 func=stem},loop-unroll{loop=sums_out3 func=stem},loop-peel{loop=out_ow_o inner=ow_i_pre func=stem},loop-unroll{loop=ow_i func=stem},loop-unroll{loop=ow_i_pre func=stem},loop-unroll{loop=sums_out2 func=stem},loop-unroll{loop=out_f_i func=stem},loop-unroll{loop=out_ow_i func=stem},loop-unroll{loop=ow_i_t func=stem},loop-unroll{loop=ow_i_pre_t func=stem},loop-unroll{loop=sums_out2_t func=stem},loop-unroll{loop=out_f_i_t func=stem},loop-unroll{loop=out_ow_i_t func=stem},loop-parallelize{loop=out_oh_o func=stem}"} {
    %0 = arith.constant 0.000000e+00 : f32
    %1 = arith.constant 0.000000e+00 : f32
    affine.for %out_n = 0 to 1 {
      affine.for %out_oh_o = 0 to 4 {
        %padded = memref.alloca() : memref<1x3x6x13xf32>
        affine.for %padded_c = 0 to 3 {
          affine.for %padded_h = 0 to min affine_map<(d0) -> (6, -d0 * 4 + 15)>(%out_oh_o) {
            affine.for %padded_w = 0 to 1 {
              affine.store %1, %padded[0, %padded_c, %padded_h, %padded_w] : memref<1x3x6x13xf32>
            }
            affine.for %padded_w_t = 1 to 9 step 8 {
              %2 = affine.if affine_set<(d0, d1) : (d0 + d1 * 4 - 1 >= 0, -d0 - d1 * 4 + 13 >= 0)>(%padded_h, %out_oh_o) -> (vector<8xf32>) {
                %3 = affine.vector_load %image[%out_n, %padded_c, %padded_h + %out_oh_o * 4 - 1, %padded_w_t - 1] : memref<1x3x13x11xf32>, vector<8xf32>
                affine.yield %3 : vector<8xf32>
              } else {
                %4 = vector.broadcast %1 : f32 to vector<8xf32>
                affine.yield %4 : vector<8xf32>
              }
              affine.vector_store %2, %padded[0, %padded_c, %padded_h, %padded_w_t] : memref<1x3x6x13xf32>, vector<8xf32>
            }
            %5 = affine.if affine_set<(d0, d1) : (d0 + d1 * 4 - 1 >= 0, -d0 - d1 * 4 + 13 >= 0)>(%padded_h, %out_oh_o) -> (vector<3xf32>) {
              %6 = affine.vector_load %image[%out_n, %padded_c, %padded_h + %out_oh_o * 4 - 1, 8] : memref<1x3x13x11xf32>, vector<3xf32>
              affine.yield %6 : vector<3xf32>
            } else {
              %7 = vector.broadcast %1 : f32 to vector<3xf32>
              affine.yield %7 : vector<3xf32>
            }
            affine.vector_store %5, %padded[0, %padded_c, %padded_h, 9] : memref<1x3x6x13xf32>, vector<3xf32>
            affine.for %padded_w_t_t = 12 to 13 {
              affine.store %1, %padded[0, %padded_c, %padded_h, %padded_w_t_t] : memref<1x3x6x13xf32>
            }
          }
        }
        affine.for %out_f_o = 0 to 1 {
          affine.for %out_oh_i = 0 to min affine_map<(d0) -> (4, -d0 * 4 + 13)>(%out_oh_o) {
            affine.for %out_ow_o = 0 to 1 {
              %sums = memref.alloca() : memref<1x1x6x16xf32>
              affine.for %ow_o = 0 to 1 {
                affine.for %f_o = 0 to 1 {
                  %sums_tile = memref.alloca() : memref<6x16xf32>
                  %8 = vector.broadcast %1 : f32 to vector<8xf32>
                  affine.vector_store %8, %sums_tile[0, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %8, %sums_tile[0, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %8, %sums_tile[1, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %8, %sums_tile[1, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %8, %sums_tile[2, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %8, %sums_tile[2, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %8, %sums_tile[3, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %8, %sums_tile[3, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %8, %sums_tile[4, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %8, %sums_tile[4, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %8, %sums_tile[5, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %8, %sums_tile[5, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.for %kh = 0 to 3 {
                    affine.for %kw = 0 to 3 {
                      affine.for %c = 0 to 3 {
                        %9 = affine.load %padded[0, %c, %out_oh_i + %kh, %ow_o * 6 + %out_ow_o * 6 + %kw] : memref<1x3x6x13xf32>
                        %10 = affine.vector_load %weights[0, %kh, %kw, %c, %f_o * 16 + %out_f_o * 16] : memref<1x3x3x3x16xf32>, vector<8xf32>
                        %11 = affine.vector_load %sums_tile[0, 0] : memref<6x16xf32>, vector<8xf32>
                        %12 = vector.broadcast %9 : f32 to vector<8xf32>
                        %13 = vector.fma %12, %10, %11 : vector<8xf32>
                        affine.vector_store %13, %sums_tile[0, 0] : memref<6x16xf32>, vector<8xf32>
                        %14 = affine.vector_load %weights[0, %kh, %kw, %c, %f_o * 16 + %out_f_o * 16 + 8] : memref<1x3x3x3x16xf32>, vector<8xf32>
                        %15 = affine.vector_load %sums_tile[0, 8] : memref<6x16xf32>, vector<8xf32>
                        %16 = vector.fma %12, %14, %15 : vector<8xf32>
                        affine.vector_store %16, %sums_tile[0, 8] : memref<6x16xf32>, vector<8xf32>
                        %17 = affine.load %padded[0, %c, %out_oh_i + %kh, %ow_o * 6 + %out_ow_o * 6 + %kw + 1] : memref<1x3x6x13xf32>
                        %18 = affine.vector_load %sums_tile[1, 0] : memref<6x16xf32>, vector<8xf32>
                        %19 = vector.broadcast %17 : f32 to vector<8xf32>
                        %20 = vector.fma %19, %10, %18 : vector<8xf32>
                        affine.vector_store %20, %sums_tile[1, 0] : memref<6x16xf32>, vector<8xf32>
                        %21 = affine.vector_load %sums_tile[1, 8] : memref<6x16xf32>, vector<8xf32>
                        %22 = vector.fma %19, %14, %21 : vector<8xf32>
                        affine.vector_store %22, %sums_tile[1, 8] : memref<6x16xf32>, vector<8xf32>
                        %23 = affine.load %padded[0, %c, %out_oh_i + %kh, %ow_o * 6 + %out_ow_o * 6 + %kw + 2] : memref<1x3x6x13xf32>
                        %24 = affine.vector_load %sums_tile[2, 0] : memref<6x16xf32>, vector<8xf32>
                        %25 = vector.broadcast %23 : f32 to vector<8xf32>
                        %26 = vector.fma %25, %10, %24 : vector<8xf32>
                        affine.vector_store %26, %sums_tile[2, 0] : memref<6x16xf32>, vector<8xf32>
                        %27 = affine.vector_load %sums_tile[2, 8] : memref<6x16xf32>, vector<8xf32>
                        %28 = vector.fma %25, %14, %27 : vector<8xf32>
                        affine.vector_store %28, %sums_tile[2, 8] : memref<6x16xf32>, vector<8xf32>
                        %29 = affine.load %padded[0, %c, %out_oh_i + %kh, %ow_o * 6 + %out_ow_o * 6 + %kw + 3] : memref<1x3x6x13xf32>
                        %30 = affine.vector_load %sums_tile[3, 0] : memref<6x16xf32>, vector<8xf32>
                        %31 = vector.broadcast %29 : f32 to vector<8xf32>
                        %32 = vector.fma %31, %10, %30 : vector<8xf32>
                        affine.vector_store %32, %sums_tile[3, 0] : memref<6x16xf32>, vector<8xf32>
                        %33 = affine.vector_load %sums_tile[3, 8] : memref<6x16xf32>, vector<8xf32>
                        %34 = vector.fma %31, %14, %33 : vector<8xf32>
                        affine.vector_store %34, %sums_tile[3, 8] : memref<6x16xf32>, vector<8xf32>
                        %35 = affine.load %padded[0, %c, %out_oh_i + %kh, %ow_o * 6 + %out_ow_o * 6 + %kw + 4] : memref<1x3x6x13xf32>
                        %36 = affine.vector_load %sums_tile[4, 0] : memref<6x16xf32>, vector<8xf32>
                        %37 = vector.broadcast %35 : f32 to vector<8xf32>
                        %38 = vector.fma %37, %10, %36 : vector<8xf32>
                        affine.vector_store %38, %sums_tile[4, 0] : memref<6x16xf32>, vector<8xf32>
                        %39 = affine.vector_load %sums_tile[4, 8] : memref<6x16xf32>, vector<8xf32>
                        %40 = vector.fma %37, %14, %39 : vector<8xf32>
                        affine.vector_store %40, %sums_tile[4, 8] : memref<6x16xf32>, vector<8xf32>
                        %41 = affine.load %padded[0, %c, %out_oh_i + %kh, %ow_o * 6 + %out_ow_o * 6 + %kw + 5] : memref<1x3x6x13xf32>
                        %42 = affine.vector_load %sums_tile[5, 0] : memref<6x16xf32>, vector<8xf32>
                        %43 = vector.broadcast %41 : f32 to vector<8xf32>
                        %44 = vector.fma %43, %10, %42 : vector<8xf32>
                        affine.vector_store %44, %sums_tile[5, 0] : memref<6x16xf32>, vector<8xf32>
                        %45 = affine.vector_load %sums_tile[5, 8] : memref<6x16xf32>, vector<8xf32>
                        %46 = vector.fma %43, %14, %45 : vector<8xf32>
                        affine.vector_store %46, %sums_tile[5, 8] : memref<6x16xf32>, vector<8xf32>
                      }
                    }
                  }
                  %47 = affine.vector_load %sums_tile[0, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %47, %sums[0, 0, %ow_o * 6, %f_o * 16] : memref<1x1x6x16xf32>, vector<8xf32>
                  %48 = affine.vector_load %sums_tile[0, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %48, %sums[0, 0, %ow_o * 6, %f_o * 16 + 8] : memref<1x1x6x16xf32>, vector<8xf32>
                  %49 = affine.vector_load %sums_tile[1, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %49, %sums[0, 0, %ow_o * 6 + 1, %f_o * 16] : memref<1x1x6x16xf32>, vector<8xf32>
                  %50 = affine.vector_load %sums_tile[1, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %50, %sums[0, 0, %ow_o * 6 + 1, %f_o * 16 + 8] : memref<1x1x6x16xf32>, vector<8xf32>
                  %51 = affine.vector_load %sums_tile[2, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %51, %sums[0, 0, %ow_o * 6 + 2, %f_o * 16] : memref<1x1x6x16xf32>, vector<8xf32>
                  %52 = affine.vector_load %sums_tile[2, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %52, %sums[0, 0, %ow_o * 6 + 2, %f_o * 16 + 8] : memref<1x1x6x16xf32>, vector<8xf32>
                  %53 = affine.vector_load %sums_tile[3, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %53, %sums[0, 0, %ow_o * 6 + 3, %f_o * 16] : memref<1x1x6x16xf32>, vector<8xf32>
                  %54 = affine.vector_load %sums_tile[3, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %54, %sums[0, 0, %ow_o * 6 + 3, %f_o * 16 + 8] : memref<1x1x6x16xf32>, vector<8xf32>
                  %55 = affine.vector_load %sums_tile[4, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %55, %sums[0, 0, %ow_o * 6 + 4, %f_o * 16] : memref<1x1x6x16xf32>, vector<8xf32>
                  %56 = affine.vector_load %sums_tile[4, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %56, %sums[0, 0, %ow_o * 6 + 4, %f_o * 16 + 8] : memref<1x1x6x16xf32>, vector<8xf32>
                  %57 = affine.vector_load %sums_tile[5, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %57, %sums[0, 0, %ow_o * 6 + 5, %f_o * 16] : memref<1x1x6x16xf32>, vector<8xf32>
                  %58 = affine.vector_load %sums_tile[5, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %58, %sums[0, 0, %ow_o * 6 + 5, %f_o * 16 + 8] : memref<1x1x6x16xf32>, vector<8xf32>
                }
              }
              %59 = affine.vector_load %sums[0, 0, 0, 0] : memref<1x1x6x16xf32>, vector<8xf32>
              %60 = affine.vector_load %b1[%out_f_o * 16] : memref<16xf32>, vector<8xf32>
              %61 = arith.addf %59, %60 : vector<8xf32>
              %62 = vector.broadcast %0 : f32 to vector<8xf32>
              %63 = arith.maximumf %61, %62 fastmath<nsz> : vector<8xf32>
              affine.vector_store %63, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o * 6, %out_f_o * 16] : memref<1x13x11x16xf32>, vector<8xf32>
              %64 = affine.vector_load %sums[0, 0, 0, 8] : memref<1x1x6x16xf32>, vector<8xf32>
              %65 = affine.vector_load %b1[%out_f_o * 16 + 8] : memref<16xf32>, vector<8xf32>
              %66 = arith.addf %64, %65 : vector<8xf32>
              %67 = arith.maximumf %66, %62 fastmath<nsz> : vector<8xf32>
              affine.vector_store %67, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o * 6, %out_f_o * 16 + 8] : memref<1x13x11x16xf32>, vector<8xf32>
              %68 = affine.vector_load %sums[0, 0, 1, 0] : memref<1x1x6x16xf32>, vector<8xf32>
              %69 = arith.addf %68, %60 : vector<8xf32>
              %70 = arith.maximumf %69, %62 fastmath<nsz> : vector<8xf32>
              affine.vector_store %70, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o * 6 + 1, %out_f_o * 16] : memref<1x13x11x16xf32>, vector<8xf32>
              %71 = affine.vector_load %sums[0, 0, 1, 8] : memref<1x1x6x16xf32>, vector<8xf32>
              %72 = arith.addf %71, %65 : vector<8xf32>
              %73 = arith.maximumf %72, %62 fastmath<nsz> : vector<8xf32>
              affine.vector_store %73, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o * 6 + 1, %out_f_o * 16 + 8] : memref<1x13x11x16xf32>, vector<8xf32>
              %74 = affine.vector_load %sums[0, 0, 2, 0] : memref<1x1x6x16xf32>, vector<8xf32>
              %75 = arith.addf %74, %60 : vector<8xf32>
              %76 = arith.maximumf %75, %62 fastmath<nsz> : vector<8xf32>
              affine.vector_store %76, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o * 6 + 2, %out_f_o * 16] : memref<1x13x11x16xf32>, vector<8xf32>
              %77 = affine.vector_load %sums[0, 0, 2, 8] : memref<1x1x6x16xf32>, vector<8xf32>
              %78 = arith.addf %77, %65 : vector<8xf32>
              %79 = arith.maximumf %78, %62 fastmath<nsz> : vector<8xf32>
              affine.vector_store %79, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o * 6 + 2, %out_f_o * 16 + 8] : memref<1x13x11x16xf32>, vector<8xf32>
              %80 = affine.vector_load %sums[0, 0, 3, 0] : memref<1x1x6x16xf32>, vector<8xf32>
              %81 = arith.addf %80, %60 : vector<8xf32>
              %82 = arith.maximumf %81, %62 fastmath<nsz> : vector<8xf32>
              affine.vector_store %82, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o * 6 + 3, %out_f_o * 16] : memref<1x13x11x16xf32>, vector<8xf32>
              %83 = affine.vector_load %sums[0, 0, 3, 8] : memref<1x1x6x16xf32>, vector<8xf32>
              %84 = arith.addf %83, %65 : vector<8xf32>
              %85 = arith.maximumf %84, %62 fastmath<nsz> : vector<8xf32>
              affine.vector_store %85, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o * 6 + 3, %out_f_o * 16 + 8] : memref<1x13x11x16xf32>, vector<8xf32>
              %86 = affine.vector_load %sums[0, 0, 4, 0] : memref<1x1x6x16xf32>, vector<8xf32>
              %87 = arith.addf %86, %60 : vector<8xf32>
              %88 = arith.maximumf %87, %62 fastmath<nsz> : vector<8xf32>
              affine.vector_store %88, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o * 6 + 4, %out_f_o * 16] : memref<1x13x11x16xf32>, vector<8xf32>
              %89 = affine.vector_load %sums[0, 0, 4, 8] : memref<1x1x6x16xf32>, vector<8xf32>
              %90 = arith.addf %89, %65 : vector<8xf32>
              %91 = arith.maximumf %90, %62 fastmath<nsz> : vector<8xf32>
              affine.vector_store %91, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o * 6 + 4, %out_f_o * 16 + 8] : memref<1x13x11x16xf32>, vector<8xf32>
              %92 = affine.vector_load %sums[0, 0, 5, 0] : memref<1x1x6x16xf32>, vector<8xf32>
              %93 = arith.addf %92, %60 : vector<8xf32>
              %94 = arith.maximumf %93, %62 fastmath<nsz> : vector<8xf32>
              affine.vector_store %94, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o * 6 + 5, %out_f_o * 16] : memref<1x13x11x16xf32>, vector<8xf32>
              %95 = affine.vector_load %sums[0, 0, 5, 8] : memref<1x1x6x16xf32>, vector<8xf32>
              %96 = arith.addf %95, %65 : vector<8xf32>
              %97 = arith.maximumf %96, %62 fastmath<nsz> : vector<8xf32>
              affine.vector_store %97, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o * 6 + 5, %out_f_o * 16 + 8] : memref<1x13x11x16xf32>, vector<8xf32>
            }
            affine.for %out_ow_o_t = 1 to 2 {
              %sums_t = memref.alloca() : memref<1x1x6x16xf32>
              affine.for %ow_o_t = 0 to 1 {
                affine.for %f_o_t = 0 to 1 {
                  %sums_tile_t = memref.alloca() : memref<6x16xf32>
                  %98 = vector.broadcast %1 : f32 to vector<8xf32>
                  affine.vector_store %98, %sums_tile_t[0, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %98, %sums_tile_t[0, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %98, %sums_tile_t[1, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %98, %sums_tile_t[1, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %98, %sums_tile_t[2, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %98, %sums_tile_t[2, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %98, %sums_tile_t[3, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %98, %sums_tile_t[3, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %98, %sums_tile_t[4, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %98, %sums_tile_t[4, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.for %kh_t = 0 to 3 {
                    affine.for %kw_t = 0 to 3 {
                      affine.for %c_t = 0 to 3 {
                        %99 = affine.load %padded[0, %c_t, %out_oh_i + %kh_t, %ow_o_t * 6 + %out_ow_o_t * 6 + %kw_t] : memref<1x3x6x13xf32>
                        %100 = affine.vector_load %weights[0, %kh_t, %kw_t, %c_t, %f_o_t * 16 + %out_f_o * 16] : memref<1x3x3x3x16xf32>, vector<8xf32>
                        %101 = affine.vector_load %sums_tile_t[0, 0] : memref<6x16xf32>, vector<8xf32>
                        %102 = vector.broadcast %99 : f32 to vector<8xf32>
                        %103 = vector.fma %102, %100, %101 : vector<8xf32>
                        affine.vector_store %103, %sums_tile_t[0, 0] : memref<6x16xf32>, vector<8xf32>
                        %104 = affine.vector_load %weights[0, %kh_t, %kw_t, %c_t, %f_o_t * 16 + %out_f_o * 16 + 8] : memref<1x3x3x3x16xf32>, vector<8xf32>
                        %105 = affine.vector_load %sums_tile_t[0, 8] : memref<6x16xf32>, vector<8xf32>
                        %106 = vector.fma %102, %104, %105 : vector<8xf32>
                        affine.vector_store %106, %sums_tile_t[0, 8] : memref<6x16xf32>, vector<8xf32>
                        %107 = affine.load %padded[0, %c_t, %out_oh_i + %kh_t, %ow_o_t * 6 + %out_ow_o_t * 6 + %kw_t + 1] : memref<1x3x6x13xf32>
                        %108 = affine.vector_load %sums_tile_t[1, 0] : memref<6x16xf32>, vector<8xf32>
                        %109 = vector.broadcast %107 : f32 to vector<8xf32>
                        %110 = vector.fma %109, %100, %108 : vector<8xf32>
                        affine.vector_store %110, %sums_tile_t[1, 0] : memref<6x16xf32>, vector<8xf32>
                        %111 = affine.vector_load %sums_tile_t[1, 8] : memref<6x16xf32>, vector<8xf32>
                        %112 = vector.fma %109, %104, %111 : vector<8xf32>
                        affine.vector_store %112, %sums_tile_t[1, 8] : memref<6x16xf32>, vector<8xf32>
                        %113 = affine.load %padded[0, %c_t, %out_oh_i + %kh_t, %ow_o_t * 6 + %out_ow_o_t * 6 + %kw_t + 2] : memref<1x3x6x13xf32>
                        %114 = affine.vector_load %sums_tile_t[2, 0] : memref<6x16xf32>, vector<8xf32>
                        %115 = vector.broadcast %113 : f32 to vector<8xf32>
                        %116 = vector.fma %115, %100, %114 : vector<8xf32>
                        affine.vector_store %116, %sums_tile_t[2, 0] : memref<6x16xf32>, vector<8xf32>
                        %117 = affine.vector_load %sums_tile_t[2, 8] : memref<6x16xf32>, vector<8xf32>
                        %118 = vector.fma %115, %104, %117 : vector<8xf32>
                        affine.vector_store %118, %sums_tile_t[2, 8] : memref<6x16xf32>, vector<8xf32>
                        %119 = affine.load %padded[0, %c_t, %out_oh_i + %kh_t, %ow_o_t * 6 + %out_ow_o_t * 6 + %kw_t + 3] : memref<1x3x6x13xf32>
                        %120 = affine.vector_load %sums_tile_t[3, 0] : memref<6x16xf32>, vector<8xf32>
                        %121 = vector.broadcast %119 : f32 to vector<8xf32>
                        %122 = vector.fma %121, %100, %120 : vector<8xf32>
                        affine.vector_store %122, %sums_tile_t[3, 0] : memref<6x16xf32>, vector<8xf32>
                        %123 = affine.vector_load %sums_tile_t[3, 8] : memref<6x16xf32>, vector<8xf32>
                        %124 = vector.fma %121, %104, %123 : vector<8xf32>
                        affine.vector_store %124, %sums_tile_t[3, 8] : memref<6x16xf32>, vector<8xf32>
                        %125 = affine.load %padded[0, %c_t, %out_oh_i + %kh_t, %ow_o_t * 6 + %out_ow_o_t * 6 + %kw_t + 4] : memref<1x3x6x13xf32>
                        %126 = affine.vector_load %sums_tile_t[4, 0] : memref<6x16xf32>, vector<8xf32>
                        %127 = vector.broadcast %125 : f32 to vector<8xf32>
                        %128 = vector.fma %127, %100, %126 : vector<8xf32>
                        affine.vector_store %128, %sums_tile_t[4, 0] : memref<6x16xf32>, vector<8xf32>
                        %129 = affine.vector_load %sums_tile_t[4, 8] : memref<6x16xf32>, vector<8xf32>
                        %130 = vector.fma %127, %104, %129 : vector<8xf32>
                        affine.vector_store %130, %sums_tile_t[4, 8] : memref<6x16xf32>, vector<8xf32>
                      }
                    }
                  }
                  %131 = affine.vector_load %sums_tile_t[0, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %131, %sums_t[0, 0, %ow_o_t * 6, %f_o_t * 16] : memref<1x1x6x16xf32>, vector<8xf32>
                  %132 = affine.vector_load %sums_tile_t[0, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %132, %sums_t[0, 0, %ow_o_t * 6, %f_o_t * 16 + 8] : memref<1x1x6x16xf32>, vector<8xf32>
                  %133 = affine.vector_load %sums_tile_t[1, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %133, %sums_t[0, 0, %ow_o_t * 6 + 1, %f_o_t * 16] : memref<1x1x6x16xf32>, vector<8xf32>
                  %134 = affine.vector_load %sums_tile_t[1, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %134, %sums_t[0, 0, %ow_o_t * 6 + 1, %f_o_t * 16 + 8] : memref<1x1x6x16xf32>, vector<8xf32>
                  %135 = affine.vector_load %sums_tile_t[2, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %135, %sums_t[0, 0, %ow_o_t * 6 + 2, %f_o_t * 16] : memref<1x1x6x16xf32>, vector<8xf32>
                  %136 = affine.vector_load %sums_tile_t[2, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %136, %sums_t[0, 0, %ow_o_t * 6 + 2, %f_o_t * 16 + 8] : memref<1x1x6x16xf32>, vector<8xf32>
                  %137 = affine.vector_load %sums_tile_t[3, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %137, %sums_t[0, 0, %ow_o_t * 6 + 3, %f_o_t * 16] : memref<1x1x6x16xf32>, vector<8xf32>
                  %138 = affine.vector_load %sums_tile_t[3, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %138, %sums_t[0, 0, %ow_o_t * 6 + 3, %f_o_t * 16 + 8] : memref<1x1x6x16xf32>, vector<8xf32>
                  %139 = affine.vector_load %sums_tile_t[4, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %139, %sums_t[0, 0, %ow_o_t * 6 + 4, %f_o_t * 16] : memref<1x1x6x16xf32>, vector<8xf32>
                  %140 = affine.vector_load %sums_tile_t[4, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %140, %sums_t[0, 0, %ow_o_t * 6 + 4, %f_o_t * 16 + 8] : memref<1x1x6x16xf32>, vector<8xf32>
                }
              }
              %141 = affine.vector_load %sums_t[0, 0, 0, 0] : memref<1x1x6x16xf32>, vector<8xf32>
              %142 = affine.vector_load %b1[%out_f_o * 16] : memref<16xf32>, vector<8xf32>
              %143 = arith.addf %141, %142 : vector<8xf32>
              %144 = vector.broadcast %0 : f32 to vector<8xf32>
              %145 = arith.maximumf %143, %144 fastmath<nsz> : vector<8xf32>
              affine.vector_store %145, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o_t * 6, %out_f_o * 16] : memref<1x13x11x16xf32>, vector<8xf32>
              %146 = affine.vector_load %sums_t[0, 0, 0, 8] : memref<1x1x6x16xf32>, vector<8xf32>
              %147 = affine.vector_load %b1[%out_f_o * 16 + 8] : memref<16xf32>, vector<8xf32>
              %148 = arith.addf %146, %147 : vector<8xf32>
              %149 = arith.maximumf %148, %144 fastmath<nsz> : vector<8xf32>
              affine.vector_store %149, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o_t * 6, %out_f_o * 16 + 8] : memref<1x13x11x16xf32>, vector<8xf32>
              %150 = affine.vector_load %sums_t[0, 0, 1, 0] : memref<1x1x6x16xf32>, vector<8xf32>
              %151 = arith.addf %150, %142 : vector<8xf32>
              %152 = arith.maximumf %151, %144 fastmath<nsz> : vector<8xf32>
              affine.vector_store %152, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o_t * 6 + 1, %out_f_o * 16] : memref<1x13x11x16xf32>, vector<8xf32>
              %153 = affine.vector_load %sums_t[0, 0, 1, 8] : memref<1x1x6x16xf32>, vector<8xf32>
              %154 = arith.addf %153, %147 : vector<8xf32>
              %155 = arith.maximumf %154, %144 fastmath<nsz> : vector<8xf32>
              affine.vector_store %155, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o_t * 6 + 1, %out_f_o * 16 + 8] : memref<1x13x11x16xf32>, vector<8xf32>
              %156 = affine.vector_load %sums_t[0, 0, 2, 0] : memref<1x1x6x16xf32>, vector<8xf32>
              %157 = arith.addf %156, %142 : vector<8xf32>
              %158 = arith.maximumf %157, %144 fastmath<nsz> : vector<8xf32>
              affine.vector_store %158, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o_t * 6 + 2, %out_f_o * 16] : memref<1x13x11x16xf32>, vector<8xf32>
              %159 = affine.vector_load %sums_t[0, 0, 2, 8] : memref<1x1x6x16xf32>, vector<8xf32>
              %160 = arith.addf %159, %147 : vector<8xf32>
              %161 = arith.maximumf %160, %144 fastmath<nsz> : vector<8xf32>
              affine.vector_store %161, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o_t * 6 + 2, %out_f_o * 16 + 8] : memref<1x13x11x16xf32>, vector<8xf32>
              %162 = affine.vector_load %sums_t[0, 0, 3, 0] : memref<1x1x6x16xf32>, vector<8xf32>
              %163 = arith.addf %162, %142 : vector<8xf32>
              %164 = arith.maximumf %163, %144 fastmath<nsz> : vector<8xf32>
              affine.vector_store %164, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o_t * 6 + 3, %out_f_o * 16] : memref<1x13x11x16xf32>, vector<8xf32>
              %165 = affine.vector_load %sums_t[0, 0, 3, 8] : memref<1x1x6x16xf32>, vector<8xf32>
              %166 = arith.addf %165, %147 : vector<8xf32>
              %167 = arith.maximumf %166, %144 fastmath<nsz> : vector<8xf32>
              affine.vector_store %167, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o_t * 6 + 3, %out_f_o * 16 + 8] : memref<1x13x11x16xf32>, vector<8xf32>
              %168 = affine.vector_load %sums_t[0, 0, 4, 0] : memref<1x1x6x16xf32>, vector<8xf32>
              %169 = arith.addf %168, %142 : vector<8xf32>
              %170 = arith.maximumf %169, %144 fastmath<nsz> : vector<8xf32>
              affine.vector_store %170, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o_t * 6 + 4, %out_f_o * 16] : memref<1x13x11x16xf32>, vector<8xf32>
              %171 = affine.vector_load %sums_t[0, 0, 4, 8] : memref<1x1x6x16xf32>, vector<8xf32>
              %172 = arith.addf %171, %147 : vector<8xf32>
              %173 = arith.maximumf %172, %144 fastmath<nsz> : vector<8xf32>
              affine.vector_store %173, %out[%out_n, %out_oh_o * 4 + %out_oh_i, %out_ow_o_t * 6 + 4, %out_f_o * 16 + 8] : memref<1x13x11x16xf32>, vector<8xf32>
            }
          }
        }
      } {conv.parallel}
    }
    func.return
  }
  memref.global "private" constant @weights_hw : memref<1x7x8x16x16xf32> = dense_resource<we9aaadfd2079dcb4>
  func.func private @wide(%stem: memref<1x13x11x16xf32>, %weights_hw: memref<1x7x8x16x16xf32>, %out: memref<1x15x13x16xf32>) attributes {conv.algorithm = "winograd", conv.schedule = "loop-split{loop=out_t factor=6 func=wide},loop-split{loop=out_f factor=16 func=wide},loop-reorder{order=out_t_o,out_f_o,out_t_i,out_f_i,out_h,out_w func=wide},loop-fuse-at{buffer=sums_hw loop=out_f_i func=wide},loop-fuse-at{buffer=sums_h loop=out_f_i func=wide},loop-fuse-at{buffer=sums loop=out_f_o width=16 func=wide},loop-reorder{order=patches_hw_t,patches_hw_c,patches_hw_h func=wide},loop-fuse-at{buffer=patches_h loop=patches_hw_c func=wide},loop-fuse-at{buffer=patches loop=patches_h_w func=wide},loop-fuse-at{buffer=patches_hw loop=out_t_o func=wide},loop-unroll{loop=patches_h_1 func=wide},loop-vectorize{loop=patches_hw_c width=8 func=wide},loop-unroll{loop=out_w func=wide},loop-vectorize{loop=out_f_i width=8 func=wide},loop-split{loop=t factor=6 func=wide},loop-split{loop=f factor=16 func=wide},loop-reorder{order=t_o,f_o,t_i,f_i func=wide},loop-reorder{order=c,t_i,f_i func=wide},stage-buffer{buffer=sums loop=f_o innermost=3 func=wide},loop-vectorize{loop=f_i_pre width=8 func=wide},loop-unroll{loop=f_i_pre func=wide},loop-vectorize{loop=f_i width=8 func=wide},loop-unroll{loop=f_i func=wide},loop-vectorize{loop=sums_out3 width=8 func=wide},loop-unroll{loop=sums_out3 func=wide},loop-unroll{loop=t_i func=wide},loop-unroll{loop=t_i_pre func=wide},loop-unroll{loop=sums_out2 func=wide},loop-vectorize{loop=out_fill3 width=8 func=wide},loop-vectorize{loop=out_fill3_1 width=8 func=wide},loop-vectorize{loop=out_fill3_2 width=8 func=wide},loop-parallelize{loop=h func=wide}"} {
    %0 = arith.constant 3.125000e-02 : f32
    %1 = arith.constant 3.200000e+01 : f32
    %2 = arith.constant 6.250000e-02 : f32
    %3 = arith.constant 1.600000e+01 : f32
    %4 = arith.constant 1.250000e-01 : f32
    %5 = arith.constant 8.000000e+00 : f32
    %6 = arith.constant -5.250000e+00 : f32
    %7 = arith.constant 5.250000e+00 : f32
    %8 = arith.constant -5.000000e+00 : f32
    %9 = arith.constant 4.000000e+00 : f32
    %10 = arith.constant 2.000000e+00 : f32
    %11 = arith.constant -2.500000e+00 : f32
    %12 = arith.constant 5.000000e-01 : f32
    %13 = arith.constant -1.250000e+00 : f32
    %14 = arith.constant 2.500000e-01 : f32
    %15 = arith.constant -4.250000e+00 : f32
    %16 = arith.constant 0.000000e+00 : f32
    affine.for %out_fill0 = 0 to 1 {
      affine.for %out_fill1 = 0 to 1 {
        affine.for %out_fill2 = 0 to 13 {
          affine.for %out_fill3 = 0 to 16 step 8 {
            %17 = vector.broadcast %16 : f32 to vector<8xf32>
            affine.vector_store %17, %out[%out_fill0, %out_fill1, %out_fill2, %out_fill3] : memref<1x15x13x16xf32>, vector<8xf32>
          }
        }
      }
    }
    affine.for %out_fill0_1 = 0 to 1 {
      affine.for %out_fill1_1 = 0 to 1 {
        affine.for %out_fill2_1 = 0 to 13 {
          affine.for %out_fill3_1 = 0 to 16 step 8 {
            %18 = vector.broadcast %16 : f32 to vector<8xf32>
            affine.vector_store %18, %out[%out_fill0_1, %out_fill1_1 + 14, %out_fill2_1, %out_fill3_1] : memref<1x15x13x16xf32>, vector<8xf32>
          }
        }
      }
    }
    affine.for %out_fill0_2 = 0 to 1 {
      affine.for %out_fill1_2 = 0 to 13 {
        affine.for %out_fill2_2 = 0 to 2 {
          affine.for %out_fill3_2 = 0 to 16 step 8 {
            %19 = vector.broadcast %16 : f32 to vector<8xf32>
            affine.vector_store %19, %out[%out_fill0_2, %out_fill1_2 + 1, %out_fill2_2 * 12, %out_fill3_2] : memref<1x15x13x16xf32>, vector<8xf32>
          }
        }
      }
    }
    affine.for %out_t_o = 0 to 1 {
      %patches_hw = memref.alloca() : memref<7x8x6x16xf32>
      affine.for %patches_hw_t = 0 to 6 {
        affine.for %patches_hw_c = 0 to 16 step 8 {
          %patches_h = memref.alloca() : memref<7x8x1x1x8xf32>
          affine.for %patches_h_w = 0 to 8 {
            %patches = memref.alloca() : memref<7x1x1x1x8xf32>
            %20 = affine.if affine_set<(d0, d1, d2) : (d0 * 15 + (d1 floordiv 2) * 5 - 1 >= 0, (d1 mod 2) * 6 + d2 - 1 >= 0, -(d1 mod 2) * 6 - d2 + 11 >= 0)>(%out_t_o, %patches_hw_t, %patches_h_w) -> (vector<8xf32>) {
              %21 = affine.vector_load %stem[0, %out_t_o * 15 + (%patches_hw_t floordiv 2) * 5 - 1, (%patches_hw_t mod 2) * 6 + %patches_h_w - 1, %patches_hw_c] : memref<1x13x11x16xf32>, vector<8xf32>
              affine.yield %21 : vector<8xf32>
            } else {
              %22 = vector.broadcast %16 : f32 to vector<8xf32>
              affine.yield %22 : vector<8xf32>
            }
            affine.vector_store %20, %patches[0, 0, 0, 0, 0] : memref<7x1x1x1x8xf32>, vector<8xf32>
            %23 = affine.if affine_set<(d0, d1) : ((d0 mod 2) * 6 + d1 - 1 >= 0, -(d0 mod 2) * 6 - d1 + 11 >= 0)>(%patches_hw_t, %patches_h_w) -> (vector<8xf32>) {
              %24 = affine.vector_load %stem[0, %out_t_o * 15 + (%patches_hw_t floordiv 2) * 5, (%patches_hw_t mod 2) * 6 + %patches_h_w - 1, %patches_hw_c] : memref<1x13x11x16xf32>, vector<8xf32>
              affine.yield %24 : vector<8xf32>
            } else {
              %25 = vector.broadcast %16 : f32 to vector<8xf32>
              affine.yield %25 : vector<8xf32>
            }
            affine.vector_store %23, %patches[1, 0, 0, 0, 0] : memref<7x1x1x1x8xf32>, vector<8xf32>
            %26 = affine.if affine_set<(d0, d1) : ((d0 mod 2) * 6 + d1 - 1 >= 0, -(d0 mod 2) * 6 - d1 + 11 >= 0)>(%patches_hw_t, %patches_h_w) -> (vector<8xf32>) {
              %27 = affine.vector_load %stem[0, %out_t_o * 15 + (%patches_hw_t floordiv 2) * 5 + 1, (%patches_hw_t mod 2) * 6 + %patches_h_w - 1, %patches_hw_c] : memref<1x13x11x16xf32>, vector<8xf32>
              affine.yield %27 : vector<8xf32>
            } else {
              %28 = vector.broadcast %16 : f32 to vector<8xf32>
              affine.yield %28 : vector<8xf32>
            }
            affine.vector_store %26, %patches[2, 0, 0, 0, 0] : memref<7x1x1x1x8xf32>, vector<8xf32>
            %29 = affine.if affine_set<(d0, d1) : ((d0 mod 2) * 6 + d1 - 1 >= 0, -(d0 mod 2) * 6 - d1 + 11 >= 0)>(%patches_hw_t, %patches_h_w) -> (vector<8xf32>) {
              %30 = affine.vector_load %stem[0, %out_t_o * 15 + (%patches_hw_t floordiv 2) * 5 + 2, (%patches_hw_t mod 2) * 6 + %patches_h_w - 1, %patches_hw_c] : memref<1x13x11x16xf32>, vector<8xf32>
              affine.yield %30 : vector<8xf32>
            } else {
              %31 = vector.broadcast %16 : f32 to vector<8xf32>
              affine.yield %31 : vector<8xf32>
            }
            affine.vector_store %29, %patches[3, 0, 0, 0, 0] : memref<7x1x1x1x8xf32>, vector<8xf32>
            %32 = affine.if affine_set<(d0, d1, d2) : (-d0 * 15 - (d1 floordiv 2) * 5 + 9 >= 0, (d1 mod 2) * 6 + d2 - 1 >= 0, -(d1 mod 2) * 6 - d2 + 11 >= 0)>(%out_t_o, %patches_hw_t, %patches_h_w) -> (vector<8xf32>) {
              %33 = affine.vector_load %stem[0, %out_t_o * 15 + (%patches_hw_t floordiv 2) * 5 + 3, (%patches_hw_t mod 2) * 6 + %patches_h_w - 1, %patches_hw_c] : memref<1x13x11x16xf32>, vector<8xf32>
              affine.yield %33 : vector<8xf32>
            } else {
              %34 = vector.broadcast %16 : f32 to vector<8xf32>
              affine.yield %34 : vector<8xf32>
            }
            affine.vector_store %32, %patches[4, 0, 0, 0, 0] : memref<7x1x1x1x8xf32>, vector<8xf32>
            %35 = affine.if affine_set<(d0, d1, d2) : (-d0 * 15 - (d1 floordiv 2) * 5 + 8 >= 0, (d1 mod 2) * 6 + d2 - 1 >= 0, -(d1 mod 2) * 6 - d2 + 11 >= 0)>(%out_t_o, %patches_hw_t, %patches_h_w) -> (vector<8xf32>) {
              %36 = affine.vector_load %stem[0, %out_t_o * 15 + (%patches_hw_t floordiv 2) * 5 + 4, (%patches_hw_t mod 2) * 6 + %patches_h_w - 1, %patches_hw_c] : memref<1x13x11x16xf32>, vector<8xf32>
              affine.yield %36 : vector<8xf32>
            } else {
              %37 = vector.broadcast %16 : f32 to vector<8xf32>
              affine.yield %37 : vector<8xf32>
            }
            affine.vector_store %35, %patches[5, 0, 0, 0, 0] : memref<7x1x1x1x8xf32>, vector<8xf32>
            %38 = affine.if affine_set<(d0, d1, d2) : (-d0 * 15 - (d1 floordiv 2) * 5 + 7 >= 0, (d1 mod 2) * 6 + d2 - 1 >= 0, -(d1 mod 2) * 6 - d2 + 11 >= 0)>(%out_t_o, %patches_hw_t, %patches_h_w) -> (vector<8xf32>) {
              %39 = affine.vector_load %stem[0, %out_t_o * 15 + (%patches_hw_t floordiv 2) * 5 + 5, (%patches_hw_t mod 2) * 6 + %patches_h_w - 1, %patches_hw_c] : memref<1x13x11x16xf32>, vector<8xf32>
              affine.yield %39 : vector<8xf32>
            } else {
              %40 = vector.broadcast %16 : f32 to vector<8xf32>
              affine.yield %40 : vector<8xf32>
            }
            affine.vector_store %38, %patches[6, 0, 0, 0, 0] : memref<7x1x1x1x8xf32>, vector<8xf32>
            %41 = affine.vector_load %patches[0, 0, 0, 0, 0] : memref<7x1x1x1x8xf32>, vector<8xf32>
            %42 = affine.vector_load %patches[1, 0, 0, 0, 0] : memref<7x1x1x1x8xf32>, vector<8xf32>
            %43 = affine.vector_load %patches[2, 0, 0, 0, 0] : memref<7x1x1x1x8xf32>, vector<8xf32>
            %44 = affine.vector_load %patches[3, 0, 0, 0, 0] : memref<7x1x1x1x8xf32>, vector<8xf32>
            %45 = affine.vector_load %patches[4, 0, 0, 0, 0] : memref<7x1x1x1x8xf32>, vector<8xf32>
            %46 = affine.vector_load %patches[5, 0, 0, 0, 0] : memref<7x1x1x1x8xf32>, vector<8xf32>
            %47 = affine.vector_load %patches[6, 0, 0, 0, 0] : memref<7x1x1x1x8xf32>, vector<8xf32>
            %48 = arith.addf %42, %46 : vector<8xf32>
            %49 = vector.broadcast %15 : f32 to vector<8xf32>
            %50 = vector.fma %49, %44, %48 : vector<8xf32>
            %51 = arith.addf %41, %45 : vector<8xf32>
            %52 = vector.broadcast %15 : f32 to vector<8xf32>
            %53 = vector.fma %52, %43, %51 : vector<8xf32>
            %54 = arith.addf %50, %53 : vector<8xf32>
            %55 = arith.subf %50, %53 : vector<8xf32>
            %56 = vector.broadcast %14 : f32 to vector<8xf32>
            %57 = vector.fma %56, %42, %46 : vector<8xf32>
            %58 = vector.broadcast %13 : f32 to vector<8xf32>
            %59 = vector.fma %58, %44, %57 : vector<8xf32>
            %60 = vector.broadcast %12 : f32 to vector<8xf32>
            %61 = arith.mulf %60, %41 : vector<8xf32>
            %62 = vector.broadcast %11 : f32 to vector<8xf32>
            %63 = vector.fma %62, %43, %61 : vector<8xf32>
            %64 = vector.broadcast %10 : f32 to vector<8xf32>
            %65 = vector.fma %64, %45, %63 : vector<8xf32>
            %66 = arith.addf %59, %65 : vector<8xf32>
            %67 = arith.subf %59, %65 : vector<8xf32>
            %68 = vector.broadcast %9 : f32 to vector<8xf32>
            %69 = vector.fma %68, %42, %46 : vector<8xf32>
            %70 = vector.broadcast %8 : f32 to vector<8xf32>
            %71 = vector.fma %70, %44, %69 : vector<8xf32>
            %72 = vector.broadcast %10 : f32 to vector<8xf32>
            %73 = arith.mulf %72, %41 : vector<8xf32>
            %74 = vector.broadcast %11 : f32 to vector<8xf32>
            %75 = vector.fma %74, %43, %73 : vector<8xf32>
            %76 = vector.broadcast %12 : f32 to vector<8xf32>
            %77 = vector.fma %76, %45, %75 : vector<8xf32>
            %78 = arith.addf %71, %77 : vector<8xf32>
            %79 = arith.subf %71, %77 : vector<8xf32>
            %80 = arith.subf %47, %41 : vector<8xf32>
            %81 = vector.broadcast %7 : f32 to vector<8xf32>
            %82 = vector.fma %81, %43, %80 : vector<8xf32>
            %83 = vector.broadcast %6 : f32 to vector<8xf32>
            %84 = vector.fma %83, %45, %82 : vector<8xf32>
            affine.vector_store %54, %patches_h[0, %patches_h_w, 0, 0, 0] : memref<7x8x1x1x8xf32>, vector<8xf32>
            affine.vector_store %55, %patches_h[1, %patches_h_w, 0, 0, 0] : memref<7x8x1x1x8xf32>, vector<8xf32>
            affine.vector_store %66, %patches_h[2, %patches_h_w, 0, 0, 0] : memref<7x8x1x1x8xf32>, vector<8xf32>
            affine.vector_store %67, %patches_h[3, %patches_h_w, 0, 0, 0] : memref<7x8x1x1x8xf32>, vector<8xf32>
            affine.vector_store %78, %patches_h[4, %patches_h_w, 0, 0, 0] : memref<7x8x1x1x8xf32>, vector<8xf32>
            affine.vector_store %79, %patches_h[5, %patches_h_w, 0, 0, 0] : memref<7x8x1x1x8xf32>, vector<8xf32>
            affine.vector_store %84, %patches_h[6, %patches_h_w, 0, 0, 0] : memref<7x8x1x1x8xf32>, vector<8xf32>
          }
          affine.for %patches_hw_h = 0 to 7 {
            %85 = affine.vector_load %patches_h[%patches_hw_h, 0, 0, 0, 0] : memref<7x8x1x1x8xf32>, vector<8xf32>
            %86 = affine.vector_load %patches_h[%patches_hw_h, 1, 0, 0, 0] : memref<7x8x1x1x8xf32>, vector<8xf32>
            %87 = affine.vector_load %patches_h[%patches_hw_h, 2, 0, 0, 0] : memref<7x8x1x1x8xf32>, vector<8xf32>
            %88 = affine.vector_load %patches_h[%patches_hw_h, 3, 0, 0, 0] : memref<7x8x1x1x8xf32>, vector<8xf32>
            %89 = affine.vector_load %patches_h[%patches_hw_h, 4, 0, 0, 0] : memref<7x8x1x1x8xf32>, vector<8xf32>
            %90 = affine.vector_load %patches_h[%patches_hw_h, 5, 0, 0, 0] : memref<7x8x1x1x8xf32>, vector<8xf32>
            %91 = affine.vector_load %patches_h[%patches_hw_h, 6, 0, 0, 0] : memref<7x8x1x1x8xf32>, vector<8xf32>
            %92 = affine.vector_load %patches_h[%patches_hw_h, 7, 0, 0, 0] : memref<7x8x1x1x8xf32>, vector<8xf32>
            %93 = arith.addf %87, %91 : vector<8xf32>
            %94 = vector.broadcast %15 : f32 to vector<8xf32>
            %95 = vector.fma %94, %89, %93 : vector<8xf32>
            %96 = arith.addf %86, %90 : vector<8xf32>
            %97 = vector.broadcast %15 : f32 to vector<8xf32>
            %98 = vector.fma %97, %88, %96 : vector<8xf32>
            %99 = arith.addf %95, %98 : vector<8xf32>
            %100 = arith.subf %95, %98 : vector<8xf32>
            %101 = vector.broadcast %14 : f32 to vector<8xf32>
            %102 = vector.fma %101, %87, %91 : vector<8xf32>
            %103 = vector.broadcast %13 : f32 to vector<8xf32>
            %104 = vector.fma %103, %89, %102 : vector<8xf32>
            %105 = vector.broadcast %12 : f32 to vector<8xf32>
            %106 = arith.mulf %105, %86 : vector<8xf32>
            %107 = vector.broadcast %11 : f32 to vector<8xf32>
            %108 = vector.fma %107, %88, %106 : vector<8xf32>
            %109 = vector.broadcast %10 : f32 to vector<8xf32>
            %110 = vector.fma %109, %90, %108 : vector<8xf32>
            %111 = arith.addf %104, %110 : vector<8xf32>
            %112 = arith.subf %104, %110 : vector<8xf32>
            %113 = vector.broadcast %9 : f32 to vector<8xf32>
            %114 = vector.fma %113, %87, %91 : vector<8xf32>
            %115 = vector.broadcast %8 : f32 to vector<8xf32>
            %116 = vector.fma %115, %89, %114 : vector<8xf32>
            %117 = vector.broadcast %10 : f32 to vector<8xf32>
            %118 = arith.mulf %117, %86 : vector<8xf32>
            %119 = vector.broadcast %11 : f32 to vector<8xf32>
            %120 = vector.fma %119, %88, %118 : vector<8xf32>
            %121 = vector.broadcast %12 : f32 to vector<8xf32>
            %122 = vector.fma %121, %90, %120 : vector<8xf32>
            %123 = arith.addf %116, %122 : vector<8xf32>
            %124 = arith.subf %116, %122 : vector<8xf32>
            %125 = arith.subf %91, %85 : vector<8xf32>
            %126 = vector.broadcast %7 : f32 to vector<8xf32>
            %127 = vector.fma %126, %87, %125 : vector<8xf32>
            %128 = vector.broadcast %6 : f32 to vector<8xf32>
            %129 = vector.fma %128, %89, %127 : vector<8xf32>
            %130 = arith.subf %92, %86 : vector<8xf32>
            %131 = vector.broadcast %7 : f32 to vector<8xf32>
            %132 = vector.fma %131, %88, %130 : vector<8xf32>
            %133 = vector.broadcast %6 : f32 to vector<8xf32>
            %134 = vector.fma %133, %90, %132 : vector<8xf32>
            affine.vector_store %129, %patches_hw[%patches_hw_h, 0, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>, vector<8xf32>
            affine.vector_store %99, %patches_hw[%patches_hw_h, 1, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>, vector<8xf32>
            affine.vector_store %100, %patches_hw[%patches_hw_h, 2, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>, vector<8xf32>
            affine.vector_store %111, %patches_hw[%patches_hw_h, 3, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>, vector<8xf32>
            affine.vector_store %112, %patches_hw[%patches_hw_h, 4, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>, vector<8xf32>
            affine.vector_store %123, %patches_hw[%patches_hw_h, 5, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>, vector<8xf32>
            affine.vector_store %124, %patches_hw[%patches_hw_h, 6, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>, vector<8xf32>
            affine.vector_store %134, %patches_hw[%patches_hw_h, 7, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>, vector<8xf32>
          }
        }
      }
      affine.for %out_f_o = 0 to 1 {
        %sums = memref.alloca() : memref<7x8x6x16xf32>
        affine.for %h = 0 to 7 {
          affine.for %w = 0 to 8 {
            affine.for %t_o = 0 to 1 {
              affine.for %f_o = 0 to 1 {
                %sums_tile = memref.alloca() : memref<6x16xf32>
                %135 = vector.broadcast %16 : f32 to vector<8xf32>
                affine.vector_store %135, %sums_tile[0, 0] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %135, %sums_tile[0, 8] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %135, %sums_tile[1, 0] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %135, %sums_tile[1, 8] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %135, %sums_tile[2, 0] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %135, %sums_tile[2, 8] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %135, %sums_tile[3, 0] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %135, %sums_tile[3, 8] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %135, %sums_tile[4, 0] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %135, %sums_tile[4, 8] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %135, %sums_tile[5, 0] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %135, %sums_tile[5, 8] : memref<6x16xf32>, vector<8xf32>
                affine.for %c = 0 to 16 {
                  %136 = affine.load %patches_hw[%h, %w, %t_o * 6, %c] : memref<7x8x6x16xf32>
                  %137 = affine.vector_load %weights_hw[0, %h, %w, %c, %f_o * 16 + %out_f_o * 16] : memref<1x7x8x16x16xf32>, vector<8xf32>
                  %138 = affine.vector_load %sums_tile[0, 0] : memref<6x16xf32>, vector<8xf32>
                  %139 = vector.broadcast %136 : f32 to vector<8xf32>
                  %140 = vector.fma %139, %137, %138 : vector<8xf32>
                  affine.vector_store %140, %sums_tile[0, 0] : memref<6x16xf32>, vector<8xf32>
                  %141 = affine.vector_load %weights_hw[0, %h, %w, %c, %f_o * 16 + %out_f_o * 16 + 8] : memref<1x7x8x16x16xf32>, vector<8xf32>
                  %142 = affine.vector_load %sums_tile[0, 8] : memref<6x16xf32>, vector<8xf32>
                  %143 = vector.fma %139, %141, %142 : vector<8xf32>
                  affine.vector_store %143, %sums_tile[0, 8] : memref<6x16xf32>, vector<8xf32>
                  %144 = affine.load %patches_hw[%h, %w, %t_o * 6 + 1, %c] : memref<7x8x6x16xf32>
                  %145 = affine.vector_load %sums_tile[1, 0] : memref<6x16xf32>, vector<8xf32>
                  %146 = vector.broadcast %144 : f32 to vector<8xf32>
                  %147 = vector.fma %146, %137, %145 : vector<8xf32>
                  affine.vector_store %147, %sums_tile[1, 0] : memref<6x16xf32>, vector<8xf32>
                  %148 = affine.vector_load %sums_tile[1, 8] : memref<6x16xf32>, vector<8xf32>
                  %149 = vector.fma %146, %141, %148 : vector<8xf32>
                  affine.vector_store %149, %sums_tile[1, 8] : memref<6x16xf32>, vector<8xf32>
                  %150 = affine.load %patches_hw[%h, %w, %t_o * 6 + 2, %c] : memref<7x8x6x16xf32>
                  %151 = affine.vector_load %sums_tile[2, 0] : memref<6x16xf32>, vector<8xf32>
                  %152 = vector.broadcast %150 : f32 to vector<8xf32>
                  %153 = vector.fma %152, %137, %151 : vector<8xf32>
                  affine.vector_store %153, %sums_tile[2, 0] : memref<6x16xf32>, vector<8xf32>
                  %154 = affine.vector_load %sums_tile[2, 8] : memref<6x16xf32>, vector<8xf32>
                  %155 = vector.fma %152, %141, %154 : vector<8xf32>
                  affine.vector_store %155, %sums_tile[2, 8] : memref<6x16xf32>, vector<8xf32>
                  %156 = affine.load %patches_hw[%h, %w, %t_o * 6 + 3, %c] : memref<7x8x6x16xf32>
                  %157 = affine.vector_load %sums_tile[3, 0] : memref<6x16xf32>, vector<8xf32>
                  %158 = vector.broadcast %156 : f32 to vector<8xf32>
                  %159 = vector.fma %158, %137, %157 : vector<8xf32>
                  affine.vector_store %159, %sums_tile[3, 0] : memref<6x16xf32>, vector<8xf32>
                  %160 = affine.vector_load %sums_tile[3, 8] : memref<6x16xf32>, vector<8xf32>
                  %161 = vector.fma %158, %141, %160 : vector<8xf32>
                  affine.vector_store %161, %sums_tile[3, 8] : memref<6x16xf32>, vector<8xf32>
                  %162 = affine.load %patches_hw[%h, %w, %t_o * 6 + 4, %c] : memref<7x8x6x16xf32>
                  %163 = affine.vector_load %sums_tile[4, 0] : memref<6x16xf32>, vector<8xf32>
                  %164 = vector.broadcast %162 : f32 to vector<8xf32>
                  %165 = vector.fma %164, %137, %163 : vector<8xf32>
                  affine.vector_store %165, %sums_tile[4, 0] : memref<6x16xf32>, vector<8xf32>
                  %166 = affine.vector_load %sums_tile[4, 8] : memref<6x16xf32>, vector<8xf32>
                  %167 = vector.fma %164, %141, %166 : vector<8xf32>
                  affine.vector_store %167, %sums_tile[4, 8] : memref<6x16xf32>, vector<8xf32>
                  %168 = affine.load %patches_hw[%h, %w, %t_o * 6 + 5, %c] : memref<7x8x6x16xf32>
                  %169 = affine.vector_load %sums_tile[5, 0] : memref<6x16xf32>, vector<8xf32>
                  %170 = vector.broadcast %168 : f32 to vector<8xf32>
                  %171 = vector.fma %170, %137, %169 : vector<8xf32>
                  affine.vector_store %171, %sums_tile[5, 0] : memref<6x16xf32>, vector<8xf32>
                  %172 = affine.vector_load %sums_tile[5, 8] : memref<6x16xf32>, vector<8xf32>
                  %173 = vector.fma %170, %141, %172 : vector<8xf32>
                  affine.vector_store %173, %sums_tile[5, 8] : memref<6x16xf32>, vector<8xf32>
                }
                %174 = affine.vector_load %sums_tile[0, 0] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %174, %sums[%h, %w, %t_o * 6, %f_o * 16] : memref<7x8x6x16xf32>, vector<8xf32>
                %175 = affine.vector_load %sums_tile[0, 8] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %175, %sums[%h, %w, %t_o * 6, %f_o * 16 + 8] : memref<7x8x6x16xf32>, vector<8xf32>
                %176 = affine.vector_load %sums_tile[1, 0] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %176, %sums[%h, %w, %t_o * 6 + 1, %f_o * 16] : memref<7x8x6x16xf32>, vector<8xf32>
                %177 = affine.vector_load %sums_tile[1, 8] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %177, %sums[%h, %w, %t_o * 6 + 1, %f_o * 16 + 8] : memref<7x8x6x16xf32>, vector<8xf32>
                %178 = affine.vector_load %sums_tile[2, 0] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %178, %sums[%h, %w, %t_o * 6 + 2, %f_o * 16] : memref<7x8x6x16xf32>, vector<8xf32>
                %179 = affine.vector_load %sums_tile[2, 8] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %179, %sums[%h, %w, %t_o * 6 + 2, %f_o * 16 + 8] : memref<7x8x6x16xf32>, vector<8xf32>
                %180 = affine.vector_load %sums_tile[3, 0] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %180, %sums[%h, %w, %t_o * 6 + 3, %f_o * 16] : memref<7x8x6x16xf32>, vector<8xf32>
                %181 = affine.vector_load %sums_tile[3, 8] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %181, %sums[%h, %w, %t_o * 6 + 3, %f_o * 16 + 8] : memref<7x8x6x16xf32>, vector<8xf32>
                %182 = affine.vector_load %sums_tile[4, 0] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %182, %sums[%h, %w, %t_o * 6 + 4, %f_o * 16] : memref<7x8x6x16xf32>, vector<8xf32>
                %183 = affine.vector_load %sums_tile[4, 8] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %183, %sums[%h, %w, %t_o * 6 + 4, %f_o * 16 + 8] : memref<7x8x6x16xf32>, vector<8xf32>
                %184 = affine.vector_load %sums_tile[5, 0] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %184, %sums[%h, %w, %t_o * 6 + 5, %f_o * 16] : memref<7x8x6x16xf32>, vector<8xf32>
                %185 = affine.vector_load %sums_tile[5, 8] : memref<6x16xf32>, vector<8xf32>
                affine.vector_store %185, %sums[%h, %w, %t_o * 6 + 5, %f_o * 16 + 8] : memref<7x8x6x16xf32>, vector<8xf32>
              }
            }
          }
        } {conv.parallel}
        affine.for %out_t_i = 0 to 6 {
          affine.for %out_f_i = 0 to 16 step 8 {
            %sums_h = memref.alloca() : memref<5x8x1x1x8xf32>
            %sums_hw = memref.alloca() : memref<5x6x1x1x8xf32>
            affine.for %sums_h_w = 0 to 8 {
              %186 = affine.vector_load %sums[0, %sums_h_w, %out_t_i, %out_f_i] : memref<7x8x6x16xf32>, vector<8xf32>
              %187 = affine.vector_load %sums[1, %sums_h_w, %out_t_i, %out_f_i] : memref<7x8x6x16xf32>, vector<8xf32>
              %188 = affine.vector_load %sums[2, %sums_h_w, %out_t_i, %out_f_i] : memref<7x8x6x16xf32>, vector<8xf32>
              %189 = affine.vector_load %sums[3, %sums_h_w, %out_t_i, %out_f_i] : memref<7x8x6x16xf32>, vector<8xf32>
              %190 = affine.vector_load %sums[4, %sums_h_w, %out_t_i, %out_f_i] : memref<7x8x6x16xf32>, vector<8xf32>
              %191 = affine.vector_load %sums[5, %sums_h_w, %out_t_i, %out_f_i] : memref<7x8x6x16xf32>, vector<8xf32>
              %192 = affine.vector_load %sums[6, %sums_h_w, %out_t_i, %out_f_i] : memref<7x8x6x16xf32>, vector<8xf32>
              %193 = arith.addf %186, %187 : vector<8xf32>
              %194 = arith.subf %186, %187 : vector<8xf32>
              %195 = arith.addf %188, %189 : vector<8xf32>
              %196 = arith.subf %188, %189 : vector<8xf32>
              %197 = arith.addf %190, %191 : vector<8xf32>
              %198 = arith.subf %190, %191 : vector<8xf32>
              %199 = arith.addf %193, %195 : vector<8xf32>
              %200 = arith.addf %199, %197 : vector<8xf32>
              %201 = vector.broadcast %10 : f32 to vector<8xf32>
              %202 = vector.fma %201, %196, %194 : vector<8xf32>
              %203 = vector.broadcast %12 : f32 to vector<8xf32>
              %204 = vector.fma %203, %198, %202 : vector<8xf32>
              %205 = vector.broadcast %9 : f32 to vector<8xf32>
              %206 = vector.fma %205, %195, %193 : vector<8xf32>
              %207 = vector.broadcast %14 : f32 to vector<8xf32>
              %208 = vector.fma %207, %197, %206 : vector<8xf32>
              %209 = vector.broadcast %5 : f32 to vector<8xf32>
              %210 = vector.fma %209, %196, %194 : vector<8xf32>
              %211 = vector.broadcast %4 : f32 to vector<8xf32>
              %212 = vector.fma %211, %198, %210 : vector<8xf32>
              %213 = arith.addf %193, %192 : vector<8xf32>
              %214 = vector.broadcast %3 : f32 to vector<8xf32>
              %215 = vector.fma %214, %195, %213 : vector<8xf32>
              %216 = vector.broadcast %2 : f32 to vector<8xf32>
              %217 = vector.fma %216, %197, %215 : vector<8xf32>
              affine.vector_store %200, %sums_h[0, %sums_h_w, 0, 0, 0] : memref<5x8x1x1x8xf32>, vector<8xf32>
              affine.vector_store %204, %sums_h[1, %sums_h_w, 0, 0, 0] : memref<5x8x1x1x8xf32>, vector<8xf32>
              affine.vector_store %208, %sums_h[2, %sums_h_w, 0, 0, 0] : memref<5x8x1x1x8xf32>, vector<8xf32>
              affine.vector_store %212, %sums_h[3, %sums_h_w, 0, 0, 0] : memref<5x8x1x1x8xf32>, vector<8xf32>
              affine.vector_store %217, %sums_h[4, %sums_h_w, 0, 0, 0] : memref<5x8x1x1x8xf32>, vector<8xf32>
            }
            affine.for %sums_hw_h = 0 to 5 {
              %218 = affine.vector_load %sums_h[%sums_hw_h, 0, 0, 0, 0] : memref<5x8x1x1x8xf32>, vector<8xf32>
              %219 = affine.vector_load %sums_h[%sums_hw_h, 1, 0, 0, 0] : memref<5x8x1x1x8xf32>, vector<8xf32>
              %220 = affine.vector_load %sums_h[%sums_hw_h, 2, 0, 0, 0] : memref<5x8x1x1x8xf32>, vector<8xf32>
              %221 = affine.vector_load %sums_h[%sums_hw_h, 3, 0, 0, 0] : memref<5x8x1x1x8xf32>, vector<8xf32>
              %222 = affine.vector_load %sums_h[%sums_hw_h, 4, 0, 0, 0] : memref<5x8x1x1x8xf32>, vector<8xf32>
              %223 = affine.vector_load %sums_h[%sums_hw_h, 5, 0, 0, 0] : memref<5x8x1x1x8xf32>, vector<8xf32>
              %224 = affine.vector_load %sums_h[%sums_hw_h, 6, 0, 0, 0] : memref<5x8x1x1x8xf32>, vector<8xf32>
              %225 = affine.vector_load %sums_h[%sums_hw_h, 7, 0, 0, 0] : memref<5x8x1x1x8xf32>, vector<8xf32>
              %226 = arith.addf %219, %220 : vector<8xf32>
              %227 = arith.subf %219, %220 : vector<8xf32>
              %228 = arith.addf %221, %222 : vector<8xf32>
              %229 = arith.subf %221, %222 : vector<8xf32>
              %230 = arith.addf %223, %224 : vector<8xf32>
              %231 = arith.subf %223, %224 : vector<8xf32>
              %232 = arith.addf %218, %226 : vector<8xf32>
              %233 = arith.addf %232, %228 : vector<8xf32>
              %234 = arith.addf %233, %230 : vector<8xf32>
              %235 = vector.broadcast %10 : f32 to vector<8xf32>
              %236 = vector.fma %235, %229, %227 : vector<8xf32>
              %237 = vector.broadcast %12 : f32 to vector<8xf32>
              %238 = vector.fma %237, %231, %236 : vector<8xf32>
              %239 = vector.broadcast %9 : f32 to vector<8xf32>
              %240 = vector.fma %239, %228, %226 : vector<8xf32>
              %241 = vector.broadcast %14 : f32 to vector<8xf32>
              %242 = vector.fma %241, %230, %240 : vector<8xf32>
              %243 = vector.broadcast %5 : f32 to vector<8xf32>
              %244 = vector.fma %243, %229, %227 : vector<8xf32>
              %245 = vector.broadcast %4 : f32 to vector<8xf32>
              %246 = vector.fma %245, %231, %244 : vector<8xf32>
              %247 = vector.broadcast %3 : f32 to vector<8xf32>
              %248 = vector.fma %247, %228, %226 : vector<8xf32>
              %249 = vector.broadcast %2 : f32 to vector<8xf32>
              %250 = vector.fma %249, %230, %248 : vector<8xf32>
              %251 = arith.addf %227, %225 : vector<8xf32>
              %252 = vector.broadcast %1 : f32 to vector<8xf32>
              %253 = vector.fma %252, %229, %251 : vector<8xf32>
              %254 = vector.broadcast %0 : f32 to vector<8xf32>
              %255 = vector.fma %254, %231, %253 : vector<8xf32>
              affine.vector_store %234, %sums_hw[%sums_hw_h, 0, 0, 0, 0] : memref<5x6x1x1x8xf32>, vector<8xf32>
              affine.vector_store %238, %sums_hw[%sums_hw_h, 1, 0, 0, 0] : memref<5x6x1x1x8xf32>, vector<8xf32>
              affine.vector_store %242, %sums_hw[%sums_hw_h, 2, 0, 0, 0] : memref<5x6x1x1x8xf32>, vector<8xf32>
              affine.vector_store %246, %sums_hw[%sums_hw_h, 3, 0, 0, 0] : memref<5x6x1x1x8xf32>, vector<8xf32>
              affine.vector_store %250, %sums_hw[%sums_hw_h, 4, 0, 0, 0] : memref<5x6x1x1x8xf32>, vector<8xf32>
              affine.vector_store %255, %sums_hw[%sums_hw_h, 5, 0, 0, 0] : memref<5x6x1x1x8xf32>, vector<8xf32>
            }
            affine.for %out_h = 0 to 5 {
              affine.if affine_set<(d0, d1, d2) : (-d0 * 15 - (d1 floordiv 2) * 5 - d2 + 12 >= 0)>(%out_t_o, %out_t_i, %out_h) {
                %256 = affine.vector_load %sums_hw[%out_h, 0, 0, 0, 0] : memref<5x6x1x1x8xf32>, vector<8xf32>
                %257 = affine.vector_load %stem[0, %out_t_o * 15 + (%out_t_i floordiv 2) * 5 + %out_h, (%out_t_i mod 2) * 6, %out_f_o * 16 + %out_f_i] : memref<1x13x11x16xf32>, vector<8xf32>
                %258 = arith.addf %256, %257 : vector<8xf32>
                affine.vector_store %258, %out[0, %out_t_o * 15 + (%out_t_i floordiv 2) * 5 + %out_h + 1, (%out_t_i mod 2) * 6 + 1, %out_f_o * 16 + %out_f_i] : memref<1x15x13x16xf32>, vector<8xf32>
              }
              affine.if affine_set<(d0, d1, d2) : (-d0 * 15 - (d1 floordiv 2) * 5 - d2 + 12 >= 0)>(%out_t_o, %out_t_i, %out_h) {
                %259 = affine.vector_load %sums_hw[%out_h, 1, 0, 0, 0] : memref<5x6x1x1x8xf32>, vector<8xf32>
                %260 = affine.vector_load %stem[0, %out_t_o * 15 + (%out_t_i floordiv 2) * 5 + %out_h, (%out_t_i mod 2) * 6 + 1, %out_f_o * 16 + %out_f_i] : memref<1x13x11x16xf32>, vector<8xf32>
                %261 = arith.addf %259, %260 : vector<8xf32>
                affine.vector_store %261, %out[0, %out_t_o * 15 + (%out_t_i floordiv 2) * 5 + %out_h + 1, (%out_t_i mod 2) * 6 + 2, %out_f_o * 16 + %out_f_i] : memref<1x15x13x16xf32>, vector<8xf32>
              }
              affine.if affine_set<(d0, d1, d2) : (-d0 * 15 - (d1 floordiv 2) * 5 - d2 + 12 >= 0)>(%out_t_o, %out_t_i, %out_h) {
                %262 = affine.vector_load %sums_hw[%out_h, 2, 0, 0, 0] : memref<5x6x1x1x8xf32>, vector<8xf32>
                %263 = affine.vector_load %stem[0, %out_t_o * 15 + (%out_t_i floordiv 2) * 5 + %out_h, (%out_t_i mod 2) * 6 + 2, %out_f_o * 16 + %out_f_i] : memref<1x13x11x16xf32>, vector<8xf32>
                %264 = arith.addf %262, %263 : vector<8xf32>
                affine.vector_store %264, %out[0, %out_t_o * 15 + (%out_t_i floordiv 2) * 5 + %out_h + 1, (%out_t_i mod 2) * 6 + 3, %out_f_o * 16 + %out_f_i] : memref<1x15x13x16xf32>, vector<8xf32>
              }
              affine.if affine_set<(d0, d1, d2) : (-d0 * 15 - (d1 floordiv 2) * 5 - d2 + 12 >= 0)>(%out_t_o, %out_t_i, %out_h) {
                %265 = affine.vector_load %sums_hw[%out_h, 3, 0, 0, 0] : memref<5x6x1x1x8xf32>, vector<8xf32>
                %266 = affine.vector_load %stem[0, %out_t_o * 15 + (%out_t_i floordiv 2) * 5 + %out_h, (%out_t_i mod 2) * 6 + 3, %out_f_o * 16 + %out_f_i] : memref<1x13x11x16xf32>, vector<8xf32>
                %267 = arith.addf %265, %266 : vector<8xf32>
                affine.vector_store %267, %out[0, %out_t_o * 15 + (%out_t_i floordiv 2) * 5 + %out_h + 1, (%out_t_i mod 2) * 6 + 4, %out_f_o * 16 + %out_f_i] : memref<1x15x13x16xf32>, vector<8xf32>
              }
              affine.if affine_set<(d0, d1, d2) : (-d0 * 15 - (d1 floordiv 2) * 5 - d2 + 12 >= 0)>(%out_t_o, %out_t_i, %out_h) {
                %268 = affine.vector_load %sums_hw[%out_h, 4, 0, 0, 0] : memref<5x6x1x1x8xf32>, vector<8xf32>
                %269 = affine.vector_load %stem[0, %out_t_o * 15 + (%out_t_i floordiv 2) * 5 + %out_h, (%out_t_i mod 2) * 6 + 4, %out_f_o * 16 + %out_f_i] : memref<1x13x11x16xf32>, vector<8xf32>
                %270 = arith.addf %268, %269 : vector<8xf32>
                affine.vector_store %270, %out[0, %out_t_o * 15 + (%out_t_i floordiv 2) * 5 + %out_h + 1, (%out_t_i mod 2) * 6 + 5, %out_f_o * 16 + %out_f_i] : memref<1x15x13x16xf32>, vector<8xf32>
              }
              affine.if affine_set<(d0, d1, d2) : (-d0 * 15 - (d1 floordiv 2) * 5 - d2 + 12 >= 0, -(d1 mod 2) * 6 + 5 >= 0)>(%out_t_o, %out_t_i, %out_h) {
                %271 = affine.vector_load %sums_hw[%out_h, 5, 0, 0, 0] : memref<5x6x1x1x8xf32>, vector<8xf32>
                %272 = affine.vector_load %stem[0, %out_t_o * 15 + (%out_t_i floordiv 2) * 5 + %out_h, (%out_t_i mod 2) * 6 + 5, %out_f_o * 16 + %out_f_i] : memref<1x13x11x16xf32>, vector<8xf32>
                %273 = arith.addf %271, %272 : vector<8xf32>
                affine.vector_store %273, %out[0, %out_t_o * 15 + (%out_t_i floordiv 2) * 5 + %out_h + 1, (%out_t_i mod 2) * 6 + 6, %out_f_o * 16 + %out_f_i] : memref<1x15x13x16xf32>, vector<8xf32>
              }
            }
          }
        }
      }
    }
    func.return
  }
  memref.global "private" constant @weights_1 : memref<1x3x3x16xf32> = dense<[[[[-0.204219535, 0.2042218, -0.496506423, 0.0195114147, -0.0387665369, -0.0214960109, -0.108708434, 0.369351625, 0.253697604, 0.359885484, -0.723670959, 0.3765136, 0.273448706, -0.365529746, 0.380729884, 0.437000155], [-0.136033162, -0.333677739, -0.301205546, 0.0151585238, 0.106789343, -0.302316338, 0.0551516414, -0.442464948, -0.275867403, -0.231405661, 0.11782828, -0.0858103633, -0.454838037, -0.209232569, -0.272985667, 0.537642777], [0.234821573, 0.0847906545, 0.353462815, 0.143790379, 0.0488528572, 0.130027324, -0.0414487123, -0.150180832, -0.410748869, -0.487997502, -0.412696481, -0.491340667, -0.268507898, -0.292887479, -0.356493801, -0.170102775]], [[0.173346475, -0.115943901, 0.134994447, 0.336068034, -0.0307843983, -0.125163749, -0.00628092699, 0.0287698675, 0.101143532, 0.0222810302, -3.593200e-02, 0.532932043, -0.283792347, 0.0251493677, 0.264047176, 0.47448656], [-0.120141976, 0.14089565, -0.00281346426, 0.200368166, 0.185538232, 0.258265704, -0.413191646, 0.0854650438, -0.56687516, 0.57460928, 0.244457439, -0.211769983, 0.452352405, 0.26332131, -0.169047892, 0.126195371], [-0.0261518378, 0.533854067, 0.290273696, 0.00212920248, -0.0272669476, 0.690988243, 0.99454993, -0.336771131, -0.27638337, 0.511324525, 0.651645839, -0.282320112, 0.0679492429, 2.959290e-02, 0.299151808, -0.229481176]], [[-0.101522364, -0.113870539, 0.0217999723, 0.142525971, -0.164911836, -0.147613928, -0.125783086, -0.129781395, 0.43009612, -0.149760649, 0.110267363, -0.147749782, -0.506388366, 0.251733512, -0.452263445, 0.343955874], [0.198079839, 0.181526184, 0.198101699, 0.0378618203, 0.296772033, -0.261987329, 0.678017139, 0.256253153, -0.0357326567, -0.687337577, -0.341799378, 0.22566323, -0.223056391, 0.239050731, 0.0270647127, 0.22274363], [0.330294847, -0.0688250661, 0.371865243, -9.337250e-02, -0.460611492, -0.0757320598, 0.347981483, -0.280185342, 0.286385208, 0.0946734548, 0.229099452, 0.152974874, 0.0377480164, -0.256621331, -5.245540e-02, 0.0768328831]]]]>
  func.func private @depthwise(%wide: memref<1x15x13x16xf32>, %weights: memref<1x3x3x16xf32>, %out: memref<1x7x6x16xf32>) attributes {conv.algorithm = "direct", conv.schedule = "loop-split{loop=out_oh factor=2 func=depthwise},loop-split{loop=out_f factor=16 func=depthwise},loop-split{loop=out_ow factor=6 func=depthwise},loop-reorder{order=out_n,out_oh_o,out_f_o,out_oh_i,out_ow_o,out_ow_i,out_f_i func=depthwise},loop-fuse-at{buffer=sums loop=out_ow_o width=16 func=depthwise},loop-vectorize{loop=out_f_i width=8 func=depthwise},loop-split{loop=ow factor=6 func=depthwise},loop-split{loop=f factor=16 func=depthwise},loop-reorder{order=ow_o,f_o,ow_i,f_i func=depthwise},loop-reorder{order=kh,kw,ow_i,f_i func=depthwise},stage-buffer{buffer=sums loop=f_o innermost=3 func=depthwise},loop-vectorize{loop=f_i_pre width=8 func=depthwise},loop-unroll{loop=f_i_pre func=depthwise},loop-vectorize{loop=f_i width=8 func=depthwise},loop-unroll{loop=f_i func=depthwise},loop-vectorize{loop=sums_out3 width=8 func=depthwise},loop-unroll{loop=sums_out3 func=depthwise},loop-unroll{loop=ow_i func=depthwise},loop-unroll{loop=ow_i_pre func=depthwise},loop-unroll{loop=sums_out2 func=depthwise},loop-unroll{loop=out_f_i func=depthwise},loop-unroll{loop=out_ow_i func=depthwise}"} {
    %0 = arith.constant 0.000000e+00 : f32
    affine.for %out_n = 0 to 1 {
      affine.for %out_oh_o = 0 to 4 {
        affine.for %out_f_o = 0 to 1 {
          affine.for %out_oh_i = 0 to min affine_map<(d0) -> (2, -d0 * 2 + 7)>(%out_oh_o) {
            affine.for %out_ow_o = 0 to 1 {
              %sums = memref.alloca() : memref<1x1x6x16xf32>
              affine.for %ow_o = 0 to 1 {
                affine.for %f_o = 0 to 1 {
                  %sums_tile = memref.alloca() : memref<6x16xf32>
                  %1 = vector.broadcast %0 : f32 to vector<8xf32>
                  affine.vector_store %1, %sums_tile[0, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %1, %sums_tile[0, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %1, %sums_tile[1, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %1, %sums_tile[1, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %1, %sums_tile[2, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %1, %sums_tile[2, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %1, %sums_tile[3, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %1, %sums_tile[3, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %1, %sums_tile[4, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %1, %sums_tile[4, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %1, %sums_tile[5, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %1, %sums_tile[5, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.for %kh = 0 to 3 {
                    affine.for %kw = 0 to 3 {
                      %2 = affine.vector_load %wide[%out_n, %out_oh_o * 4 + %out_oh_i * 2 + %kh, %ow_o * 12 + %out_ow_o * 12 + %kw, %f_o * 16 + %out_f_o * 16] : memref<1x15x13x16xf32>, vector<8xf32>
                      %3 = affine.vector_load %weights[0, %kh, %kw, %f_o * 16 + %out_f_o * 16] : memref<1x3x3x16xf32>, vector<8xf32>
                      %4 = affine.vector_load %sums_tile[0, 0] : memref<6x16xf32>, vector<8xf32>
                      %5 = vector.fma %2, %3, %4 : vector<8xf32>
                      affine.vector_store %5, %sums_tile[0, 0] : memref<6x16xf32>, vector<8xf32>
                      %6 = affine.vector_load %wide[%out_n, %out_oh_o * 4 + %out_oh_i * 2 + %kh, %ow_o * 12 + %out_ow_o * 12 + %kw, %f_o * 16 + %out_f_o * 16 + 8] : memref<1x15x13x16xf32>, vector<8xf32>
                      %7 = affine.vector_load %weights[0, %kh, %kw, %f_o * 16 + %out_f_o * 16 + 8] : memref<1x3x3x16xf32>, vector<8xf32>
                      %8 = affine.vector_load %sums_tile[0, 8] : memref<6x16xf32>, vector<8xf32>
                      %9 = vector.fma %6, %7, %8 : vector<8xf32>
                      affine.vector_store %9, %sums_tile[0, 8] : memref<6x16xf32>, vector<8xf32>
                      %10 = affine.vector_load %wide[%out_n, %out_oh_o * 4 + %out_oh_i * 2 + %kh, %ow_o * 12 + %out_ow_o * 12 + %kw + 2, %f_o * 16 + %out_f_o * 16] : memref<1x15x13x16xf32>, vector<8xf32>
                      %11 = affine.vector_load %sums_tile[1, 0] : memref<6x16xf32>, vector<8xf32>
                      %12 = vector.fma %10, %3, %11 : vector<8xf32>
                      affine.vector_store %12, %sums_tile[1, 0] : memref<6x16xf32>, vector<8xf32>
                      %13 = affine.vector_load %wide[%out_n, %out_oh_o * 4 + %out_oh_i * 2 + %kh, %ow_o * 12 + %out_ow_o * 12 + %kw + 2, %f_o * 16 + %out_f_o * 16 + 8] : memref<1x15x13x16xf32>, vector<8xf32>
                      %14 = affine.vector_load %sums_tile[1, 8] : memref<6x16xf32>, vector<8xf32>
                      %15 = vector.fma %13, %7, %14 : vector<8xf32>
                      affine.vector_store %15, %sums_tile[1, 8] : memref<6x16xf32>, vector<8xf32>
                      %16 = affine.vector_load %wide[%out_n, %out_oh_o * 4 + %out_oh_i * 2 + %kh, %ow_o * 12 + %out_ow_o * 12 + %kw + 4, %f_o * 16 + %out_f_o * 16] : memref<1x15x13x16xf32>, vector<8xf32>
                      %17 = affine.vector_load %sums_tile[2, 0] : memref<6x16xf32>, vector<8xf32>
                      %18 = vector.fma %16, %3, %17 : vector<8xf32>
                      affine.vector_store %18, %sums_tile[2, 0] : memref<6x16xf32>, vector<8xf32>
                      %19 = affine.vector_load %wide[%out_n, %out_oh_o * 4 + %out_oh_i * 2 + %kh, %ow_o * 12 + %out_ow_o * 12 + %kw + 4, %f_o * 16 + %out_f_o * 16 + 8] : memref<1x15x13x16xf32>, vector<8xf32>
                      %20 = affine.vector_load %sums_tile[2, 8] : memref<6x16xf32>, vector<8xf32>
                      %21 = vector.fma %19, %7, %20 : vector<8xf32>
                      affine.vector_store %21, %sums_tile[2, 8] : memref<6x16xf32>, vector<8xf32>
                      %22 = affine.vector_load %wide[%out_n, %out_oh_o * 4 + %out_oh_i * 2 + %kh, %ow_o * 12 + %out_ow_o * 12 + %kw + 6, %f_o * 16 + %out_f_o * 16] : memref<1x15x13x16xf32>, vector<8xf32>
                      %23 = affine.vector_load %sums_tile[3, 0] : memref<6x16xf32>, vector<8xf32>
                      %24 = vector.fma %22, %3, %23 : vector<8xf32>
                      affine.vector_store %24, %sums_tile[3, 0] : memref<6x16xf32>, vector<8xf32>
                      %25 = affine.vector_load %wide[%out_n, %out_oh_o * 4 + %out_oh_i * 2 + %kh, %ow_o * 12 + %out_ow_o * 12 + %kw + 6, %f_o * 16 + %out_f_o * 16 + 8] : memref<1x15x13x16xf32>, vector<8xf32>
                      %26 = affine.vector_load %sums_tile[3, 8] : memref<6x16xf32>, vector<8xf32>
                      %27 = vector.fma %25, %7, %26 : vector<8xf32>
                      affine.vector_store %27, %sums_tile[3, 8] : memref<6x16xf32>, vector<8xf32>
                      %28 = affine.vector_load %wide[%out_n, %out_oh_o * 4 + %out_oh_i * 2 + %kh, %ow_o * 12 + %out_ow_o * 12 + %kw + 8, %f_o * 16 + %out_f_o * 16] : memref<1x15x13x16xf32>, vector<8xf32>
                      %29 = affine.vector_load %sums_tile[4, 0] : memref<6x16xf32>, vector<8xf32>
                      %30 = vector.fma %28, %3, %29 : vector<8xf32>
                      affine.vector_store %30, %sums_tile[4, 0] : memref<6x16xf32>, vector<8xf32>
                      %31 = affine.vector_load %wide[%out_n, %out_oh_o * 4 + %out_oh_i * 2 + %kh, %ow_o * 12 + %out_ow_o * 12 + %kw + 8, %f_o * 16 + %out_f_o * 16 + 8] : memref<1x15x13x16xf32>, vector<8xf32>
                      %32 = affine.vector_load %sums_tile[4, 8] : memref<6x16xf32>, vector<8xf32>
                      %33 = vector.fma %31, %7, %32 : vector<8xf32>
                      affine.vector_store %33, %sums_tile[4, 8] : memref<6x16xf32>, vector<8xf32>
                      %34 = affine.vector_load %wide[%out_n, %out_oh_o * 4 + %out_oh_i * 2 + %kh, %ow_o * 12 + %out_ow_o * 12 + %kw + 10, %f_o * 16 + %out_f_o * 16] : memref<1x15x13x16xf32>, vector<8xf32>
                      %35 = affine.vector_load %sums_tile[5, 0] : memref<6x16xf32>, vector<8xf32>
                      %36 = vector.fma %34, %3, %35 : vector<8xf32>
                      affine.vector_store %36, %sums_tile[5, 0] : memref<6x16xf32>, vector<8xf32>
                      %37 = affine.vector_load %wide[%out_n, %out_oh_o * 4 + %out_oh_i * 2 + %kh, %ow_o * 12 + %out_ow_o * 12 + %kw + 10, %f_o * 16 + %out_f_o * 16 + 8] : memref<1x15x13x16xf32>, vector<8xf32>
                      %38 = affine.vector_load %sums_tile[5, 8] : memref<6x16xf32>, vector<8xf32>
                      %39 = vector.fma %37, %7, %38 : vector<8xf32>
                      affine.vector_store %39, %sums_tile[5, 8] : memref<6x16xf32>, vector<8xf32>
                    }
                  }
                  %40 = affine.vector_load %sums_tile[0, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %40, %sums[0, 0, %ow_o * 6, %f_o * 16] : memref<1x1x6x16xf32>, vector<8xf32>
                  %41 = affine.vector_load %sums_tile[0, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %41, %sums[0, 0, %ow_o * 6, %f_o * 16 + 8] : memref<1x1x6x16xf32>, vector<8xf32>
                  %42 = affine.vector_load %sums_tile[1, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %42, %sums[0, 0, %ow_o * 6 + 1, %f_o * 16] : memref<1x1x6x16xf32>, vector<8xf32>
                  %43 = affine.vector_load %sums_tile[1, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %43, %sums[0, 0, %ow_o * 6 + 1, %f_o * 16 + 8] : memref<1x1x6x16xf32>, vector<8xf32>
                  %44 = affine.vector_load %sums_tile[2, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %44, %sums[0, 0, %ow_o * 6 + 2, %f_o * 16] : memref<1x1x6x16xf32>, vector<8xf32>
                  %45 = affine.vector_load %sums_tile[2, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %45, %sums[0, 0, %ow_o * 6 + 2, %f_o * 16 + 8] : memref<1x1x6x16xf32>, vector<8xf32>
                  %46 = affine.vector_load %sums_tile[3, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %46, %sums[0, 0, %ow_o * 6 + 3, %f_o * 16] : memref<1x1x6x16xf32>, vector<8xf32>
                  %47 = affine.vector_load %sums_tile[3, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %47, %sums[0, 0, %ow_o * 6 + 3, %f_o * 16 + 8] : memref<1x1x6x16xf32>, vector<8xf32>
                  %48 = affine.vector_load %sums_tile[4, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %48, %sums[0, 0, %ow_o * 6 + 4, %f_o * 16] : memref<1x1x6x16xf32>, vector<8xf32>
                  %49 = affine.vector_load %sums_tile[4, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %49, %sums[0, 0, %ow_o * 6 + 4, %f_o * 16 + 8] : memref<1x1x6x16xf32>, vector<8xf32>
                  %50 = affine.vector_load %sums_tile[5, 0] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %50, %sums[0, 0, %ow_o * 6 + 5, %f_o * 16] : memref<1x1x6x16xf32>, vector<8xf32>
                  %51 = affine.vector_load %sums_tile[5, 8] : memref<6x16xf32>, vector<8xf32>
                  affine.vector_store %51, %sums[0, 0, %ow_o * 6 + 5, %f_o * 16 + 8] : memref<1x1x6x16xf32>, vector<8xf32>
                }
              }
              %52 = affine.vector_load %sums[0, 0, 0, 0] : memref<1x1x6x16xf32>, vector<8xf32>
              affine.vector_store %52, %out[%out_n, %out_oh_o * 2 + %out_oh_i, %out_ow_o * 6, %out_f_o * 16] : memref<1x7x6x16xf32>, vector<8xf32>
              %53 = affine.vector_load %sums[0, 0, 0, 8] : memref<1x1x6x16xf32>, vector<8xf32>
              affine.vector_store %53, %out[%out_n, %out_oh_o * 2 + %out_oh_i, %out_ow_o * 6, %out_f_o * 16 + 8] : memref<1x7x6x16xf32>, vector<8xf32>
              %54 = affine.vector_load %sums[0, 0, 1, 0] : memref<1x1x6x16xf32>, vector<8xf32>
              affine.vector_store %54, %out[%out_n, %out_oh_o * 2 + %out_oh_i, %out_ow_o * 6 + 1, %out_f_o * 16] : memref<1x7x6x16xf32>, vector<8xf32>
              %55 = affine.vector_load %sums[0, 0, 1, 8] : memref<1x1x6x16xf32>, vector<8xf32>
              affine.vector_store %55, %out[%out_n, %out_oh_o * 2 + %out_oh_i, %out_ow_o * 6 + 1, %out_f_o * 16 + 8] : memref<1x7x6x16xf32>, vector<8xf32>
              %56 = affine.vector_load %sums[0, 0, 2, 0] : memref<1x1x6x16xf32>, vector<8xf32>
              affine.vector_store %56, %out[%out_n, %out_oh_o * 2 + %out_oh_i, %out_ow_o * 6 + 2, %out_f_o * 16] : memref<1x7x6x16xf32>, vector<8xf32>
              %57 = affine.vector_load %sums[0, 0, 2, 8] : memref<1x1x6x16xf32>, vector<8xf32>
              affine.vector_store %57, %out[%out_n, %out_oh_o * 2 + %out_oh_i, %out_ow_o * 6 + 2, %out_f_o * 16 + 8] : memref<1x7x6x16xf32>, vector<8xf32>
              %58 = affine.vector_load %sums[0, 0, 3, 0] : memref<1x1x6x16xf32>, vector<8xf32>
              affine.vector_store %58, %out[%out_n, %out_oh_o * 2 + %out_oh_i, %out_ow_o * 6 + 3, %out_f_o * 16] : memref<1x7x6x16xf32>, vector<8xf32>
              %59 = affine.vector_load %sums[0, 0, 3, 8] : memref<1x1x6x16xf32>, vector<8xf32>
              affine.vector_store %59, %out[%out_n, %out_oh_o * 2 + %out_oh_i, %out_ow_o * 6 + 3, %out_f_o * 16 + 8] : memref<1x7x6x16xf32>, vector<8xf32>
              %60 = affine.vector_load %sums[0, 0, 4, 0] : memref<1x1x6x16xf32>, vector<8xf32>
              affine.vector_store %60, %out[%out_n, %out_oh_o * 2 + %out_oh_i, %out_ow_o * 6 + 4, %out_f_o * 16] : memref<1x7x6x16xf32>, vector<8xf32>
              %61 = affine.vector_load %sums[0, 0, 4, 8] : memref<1x1x6x16xf32>, vector<8xf32>
              affine.vector_store %61, %out[%out_n, %out_oh_o * 2 + %out_oh_i, %out_ow_o * 6 + 4, %out_f_o * 16 + 8] : memref<1x7x6x16xf32>, vector<8xf32>
              %62 = affine.vector_load %sums[0, 0, 5, 0] : memref<1x1x6x16xf32>, vector<8xf32>
              affine.vector_store %62, %out[%out_n, %out_oh_o * 2 + %out_oh_i, %out_ow_o * 6 + 5, %out_f_o * 16] : memref<1x7x6x16xf32>, vector<8xf32>
              %63 = affine.vector_load %sums[0, 0, 5, 8] : memref<1x1x6x16xf32>, vector<8xf32>
              affine.vector_store %63, %out[%out_n, %out_oh_o * 2 + %out_oh_i, %out_ow_o * 6 + 5, %out_f_o * 16 + 8] : memref<1x7x6x16xf32>, vector<8xf32>
            }
          }
        }
      }
    }
    func.return
  }
  func.func private @head_input(%depthwise: memref<1x7x6x16xf32>, %out: memref<1x1x16xf32>) attributes {conv.algorithm = "reduce", conv.schedule = "stage-buffer{buffer=p loop=c func=head_input},loop-vectorize{loop=c width=8 func=head_input},loop-vectorize{loop=p_1_c width=8 func=head_input},loop-vectorize{loop=out_w width=8 func=head_input}"} {
    %0 = arith.constant 4.200000e+01 : f32
    %1 = arith.constant 0.000000e+00 : f32
    %p = memref.alloca() : memref<1x1x1x16xf32>
    %p_1 = memref.alloca() : memref<1x1x1x16xf32>
    affine.for %n = 0 to 1 {
      affine.for %h = 0 to 1 {
        affine.for %w = 0 to 1 {
          affine.for %c = 0 to 16 step 8 {
            %p_tile = memref.alloca() : memref<8xf32>
            %2 = vector.broadcast %1 : f32 to vector<8xf32>
            affine.vector_store %2, %p_tile[0] : memref<8xf32>, vector<8xf32>
            affine.for %kh = 0 to 7 {
              affine.for %kw = 0 to 6 {
                %3 = affine.vector_load %depthwise[%n, %kh, %kw, %c] : memref<1x7x6x16xf32>, vector<8xf32>
                %4 = affine.vector_load %p_tile[0] : memref<8xf32>, vector<8xf32>
                %5 = arith.addf %4, %3 : vector<8xf32>
                affine.vector_store %5, %p_tile[0] : memref<8xf32>, vector<8xf32>
              }
            }
            %6 = affine.vector_load %p_tile[0] : memref<8xf32>, vector<8xf32>
            affine.vector_store %6, %p[%n, %h, %w, %c] : memref<1x1x1x16xf32>, vector<8xf32>
          }
        }
      }
    }
    affine.for %p_1_n = 0 to 1 {
      affine.for %p_1_h = 0 to 1 {
        affine.for %p_1_w = 0 to 1 {
          affine.for %p_1_c = 0 to 16 step 8 {
            %7 = affine.vector_load %p[%p_1_n, %p_1_h, %p_1_w, %p_1_c] : memref<1x1x1x16xf32>, vector<8xf32>
            %8 = vector.broadcast %0 : f32 to vector<8xf32>
            %9 = arith.divf %7, %8 : vector<8xf32>
            affine.vector_store %9, %p_1[%p_1_n, %p_1_h, %p_1_w, %p_1_c] : memref<1x1x1x16xf32>, vector<8xf32>
          }
        }
      }
    }
    affine.for %out_n = 0 to 1 {
      affine.for %out_c = 0 to 1 {
        affine.for %out_w = 0 to 16 step 8 {
          %10 = affine.vector_load %p_1[%out_n, 0, 0, %out_w] : memref<1x1x1x16xf32>, vector<8xf32>
          affine.vector_store %10, %out[%out_n, %out_c, %out_w] : memref<1x1x16xf32>, vector<8xf32>
        }
      }
    }
    func.return
  }
  memref.global "private" constant @weights_2 : memref<1x1x16x8xf32> = dense<[[[[4.802880e-02, -0.0244947951, -0.0543787628, 0.306345612, -0.0381882265, 0.000000e+00, 0.000000e+00, 0.000000e+00], [0.056088347, -0.11371588, -0.229324177, 0.213345066, 0.0886747688, 0.000000e+00, 0.000000e+00, 0.000000e+00], [-0.199968681, -0.120656334, 0.237196609, -0.16187562, 0.0394681916, 0.000000e+00, 0.000000e+00, 0.000000e+00], [-0.106128037, -0.0880080462, 0.225531846, -0.078134954, -0.43404904, 0.000000e+00, 0.000000e+00, 0.000000e+00], [-0.0534946099, -0.0658734888, -0.105316646, 0.15300785, 0.13258481, 0.000000e+00, 0.000000e+00, 0.000000e+00], [0.110821977, 0.336904585, -0.0514295027, 0.0377641954, -0.0288909245, 0.000000e+00, 0.000000e+00, 0.000000e+00], [0.116998263, 0.200647175, 0.248265505, 0.299778461, 0.469571471, 0.000000e+00, 0.000000e+00, 0.000000e+00], [0.296368599, -0.104799971, -0.0487732403, -0.318524301, 0.0734934807, 0.000000e+00, 0.000000e+00, 0.000000e+00], [0.27254346, -0.163120911, 0.41418013, -0.224242747, 0.0428976044, 0.000000e+00, 0.000000e+00, 0.000000e+00], [-0.0136246989, -0.000554071332, 0.260454625, -0.091345869, 0.0820937231, 0.000000e+00, 0.000000e+00, 0.000000e+00], [-0.0272025596, 0.134925604, 0.0726911575, 0.165542588, 0.067566976, 0.000000e+00, 0.000000e+00, 0.000000e+00], [-0.172033221, -0.137187332, 0.374609381, 1.972700e-01, 0.077357024, 0.000000e+00, 0.000000e+00, 0.000000e+00], [0.179583251, 0.440396637, 0.125529274, 0.138144866, 0.0186321102, 0.000000e+00, 0.000000e+00, 0.000000e+00], [5.426630e-01, 0.335970104, -0.120344199, -0.342086673, 0.0173739176, 0.000000e+00, 0.000000e+00, 0.000000e+00], [0.135568589, -0.114091486, 0.0869773477, 0.0617982261, -0.00688221399, 0.000000e+00, 0.000000e+00, 0.000000e+00], [-0.554503143, -0.353827626, -0.188606188, -0.158886343, 0.683967352, 0.000000e+00, 0.000000e+00, 0.000000e+00]]]]>
  func.func private @head(%head_input: memref<1x1x16xf32>, %weights: memref<1x1x16x8xf32>, %out: memref<1x1x5xf32>) attributes {conv.algorithm = "direct", conv.schedule = "loop-split{loop=out_ow factor=1 func=head},loop-split{loop=out_f factor=8 func=head},loop-split{loop=out_ow_i factor=1 func=head},loop-reorder{order=out_n,out_ow_o,out_f_o,out_ow_i_o,out_ow_i_i,out_f_i func=head},loop-fuse-at{buffer=sums loop=out_ow_i_o width=8 func=head},loop-vectorize{loop=out_f_i width=8 func=head},loop-split{loop=f factor=8 func=head},loop-reorder{order=kw,c,f_i func=head},stage-buffer{buffer=sums loop=f_o innermost=2 func=head},loop-vectorize{loop=f_i_pre width=8 func=head},loop-unroll{loop=f_i_pre func=head},loop-vectorize{loop=f_i width=8 func=head},loop-unroll{loop=f_i func=head},loop-vectorize{loop=sums_out2 width=8 func=head},loop-unroll{loop=sums_out2 func=head},loop-unroll{loop=out_f_i func=head},loop-unroll{loop=out_ow_i_i func=head}"} {
    %0 = arith.constant 0.000000e+00 : f32
    affine.for %out_n = 0 to 1 {
      affine.for %out_ow_o = 0 to 1 {
        affine.for %out_f_o = 0 to 1 {
          affine.for %out_ow_i_o = 0 to 1 {
            %sums = memref.alloca() : memref<1x1x8xf32>
            affine.for %f_o = 0 to 1 {
              %sums_tile = memref.alloca() : memref<8xf32>
              %1 = vector.broadcast %0 : f32 to vector<8xf32>
              affine.vector_store %1, %sums_tile[0] : memref<8xf32>, vector<8xf32>
              affine.for %kw = 0 to 1 {
                affine.for %c = 0 to 16 {
                  %2 = affine.load %head_input[%out_n, %out_ow_o + %out_ow_i_o + %kw, %c] : memref<1x1x16xf32>
                  %3 = affine.vector_load %weights[0, %kw, %c, %f_o * 8 + %out_f_o * 8] : memref<1x1x16x8xf32>, vector<8xf32>
                  %4 = affine.vector_load %sums_tile[0] : memref<8xf32>, vector<8xf32>
                  %5 = vector.broadcast %2 : f32 to vector<8xf32>
                  %6 = vector.fma %5, %3, %4 : vector<8xf32>
                  affine.vector_store %6, %sums_tile[0] : memref<8xf32>, vector<8xf32>
                }
              }
              %7 = affine.vector_load %sums_tile[0] : memref<8xf32>, vector<8xf32>
              affine.vector_store %7, %sums[0, 0, %f_o * 8] : memref<1x1x8xf32>, vector<8xf32>
            }
            %8 = affine.vector_load %sums[0, 0, 0] : memref<1x1x8xf32>, vector<5xf32>
            affine.vector_store %8, %out[%out_n, %out_ow_o + %out_ow_i_o, %out_f_o * 8] : memref<1x1x5xf32>, vector<5xf32>
          }
        }
      }
    }
    func.return
  }
  func.func private @head_output(%head: memref<1x1x5xf32>, %out: memref<1x5xf32>) attributes {conv.algorithm = "window", conv.schedule = "loop-vectorize{loop=c width=8 func=head_output}"} {
    affine.for %n = 0 to 1 {
      affine.for %c = 0 to 5 step 5 {
        %0 = affine.vector_load %head[%n, 0, %c] : memref<1x1x5xf32>, vector<5xf32>
        affine.vector_store %0, %out[%n, %c] : memref<1x5xf32>, vector<5xf32>
      }
    }
    func.return
  }
  func.func @main(%image: memref<1x3x13x11xf32>) -> memref<1x5xf32> attributes {conv.input_names = ["image"], conv.output_names = ["logits"]} {
    %arena = memref.alloc() : memref<21632xi8>
    %0 = arith.constant 0 : index
    %b1 = memref.get_global @b1 : memref<16xf32>
    %weights = memref.get_global @weights : memref<1x3x3x3x16xf32>
    %1 = arith.constant 12480 : index
    %stem = memref.view %arena[%1][] : memref<21632xi8> to memref<1x13x11x16xf32>
    func.call @stem(%image, %weights, %b1, %stem) {conv.layer = "stem", conv.flops = 123552 : i64} : (memref<1x3x13x11xf32>, memref<1x3x3x3x16xf32>, memref<16xf32>, memref<1x13x11x16xf32>) -> ()
    %weights_hw = memref.get_global @weights_hw : memref<1x7x8x16x16xf32>
    %wide = memref.view %arena[%0][] : memref<21632xi8> to memref<1x15x13x16xf32>
    func.call @wide(%stem, %weights_hw, %wide) {conv.layer = "wide", conv.flops = 658944 : i64} : (memref<1x13x11x16xf32>, memref<1x7x8x16x16xf32>, memref<1x15x13x16xf32>) -> ()
    %weights_1 = memref.get_global @weights_1 : memref<1x3x3x16xf32>
    %2 = arith.constant 12480 : index
    %depthwise = memref.view %arena[%2][] : memref<21632xi8> to memref<1x7x6x16xf32>
    func.call @depthwise(%wide, %weights_1, %depthwise) {conv.layer = "depthwise", conv.flops = 12096 : i64} : (memref<1x15x13x16xf32>, memref<1x3x3x16xf32>, memref<1x7x6x16xf32>) -> ()
    %head_input = memref.view %arena[%0][] : memref<21632xi8> to memref<1x1x16xf32>
    func.call @head_input(%depthwise, %head_input) {conv.layer = "head_input"} : (memref<1x7x6x16xf32>, memref<1x1x16xf32>) -> ()
    %weights_2 = memref.get_global @weights_2 : memref<1x1x16x8xf32>
    %3 = arith.constant 64 : index
    %head = memref.view %arena[%3][] : memref<21632xi8> to memref<1x1x5xf32>
    func.call @head(%head_input, %weights_2, %head) {conv.layer = "head", conv.flops = 160 : i64} : (memref<1x1x16xf32>, memref<1x1x16x8xf32>, memref<1x1x5xf32>) -> ()
    %head_output = memref.alloc() : memref<1x5xf32>
    func.call @head_output(%head, %head_output) {conv.layer = "head_output"} : (memref<1x1x5xf32>, memref<1x5xf32>) -> ()
    memref.dealloc %arena : memref<21632xi8>
    func.return %head_output : memref<1x5xf32>
  }
}
