{-# external_resources: { convopt_weights: { version: "1", file: "loops.mlir.npz" } } #-}
builtin.module {
  memref.global "private" constant @b1 : memref<16xf32> = dense<[0.323971808, 8.786700e-01, -1.11376476, 0.540756226, -0.871344328, 0.876862347, 0.273239583, -0.744529605, -0.0176887978, -1.73336887, 3.473930e-02, 0.560869217, 0.279037356, 0.443622023, -0.348065913, -1.33627403]>
  memref.global "private" constant @weights : memref<1x3x3x3x16xf32> = dense_resource<w1b61716d1aae3c71>
  func.func private @stem(%image: memref<1x3x13x11xf32>, %weights: memref<1x3x3x3x16xf32>, %b1: memref<16xf32>, %out: memref<1x13x11x16xf32>) attributes {conv.algorithm = "direct", conv.schedule = ""} {
    %0 = arith.constant 0.000000e+00 : f32
    %1 = arith.constant 0.000000e+00 : f32
    %padded = memref.alloca() : memref<1x3x15x13xf32>
    %sums = memref.alloca() : memref<1x13x11x16xf32>
    affine.for %padded_n = 0 to 1 {
      affine.for %padded_c = 0 to 3 {
        affine.for %padded_h = 0 to 15 {
          affine.for %padded_w = 0 to 13 {
            %2 = affine.if affine_set<(d0, d1) : (d0 - 1 >= 0, -d0 + 13 >= 0, d1 - 1 >= 0, -d1 + 11 >= 0)>(%padded_h, %padded_w) -> (f32) {
              %3 = affine.load %image[%padded_n, %padded_c, %padded_h - 1, %padded_w - 1] : memref<1x3x13x11xf32>
              affine.yield %3 : f32
            } else {
              affine.yield %1 : f32
            }
            affine.store %2, %padded[%padded_n, %padded_c, %padded_h, %padded_w] : memref<1x3x15x13xf32>
          }
        }
      }
    }
    affine.for %n = 0 to 1 {
      affine.for %oh = 0 to 13 {
        affine.for %ow = 0 to 11 {
          affine.for %f = 0 to 16 {
            affine.store %1, %sums[%n, %oh, %ow, %f] : memref<1x13x11x16xf32>
            affine.for %kh = 0 to 3 {
              affine.for %kw = 0 to 3 {
                affine.for %c = 0 to 3 {
                  %4 = affine.load %padded[%n, %c, %oh + %kh, %ow + %kw] : memref<1x3x15x13xf32>
                  %5 = affine.load %weights[0, %kh, %kw, %c, %f] : memref<1x3x3x3x16xf32>
                  %6 = arith.mulf %4, %5 : f32
                  %7 = affine.load %sums[%n, %oh, %ow, %f] : memref<1x13x11x16xf32>
                  %8 = arith.addf %7, %6 : f32
                  affine.store %8, %sums[%n, %oh, %ow, %f] : memref<1x13x11x16xf32>
                }
              }
            }
          }
        }
      }
    }
    affine.for %out_n = 0 to 1 {
      affine.for %out_oh = 0 to 13 {
        affine.for %out_ow = 0 to 11 {
          affine.for %out_f = 0 to 16 {
            %9 = affine.load %sums[%out_n, %out_oh, %out_ow, %out_f] : memref<1x13x11x16xf32>
            %10 = affine.load %b1[%out_f] : memref<16xf32>
            %11 = arith.addf %9, %10 : f32
            %12 = arith.maximumf %11, %0 fastmath<nsz> : f32
            affine.store %12, %out[%out_n, %out_oh, %out_ow, %out_f] : memref<1x13x11x16xf32>
          }
        }
      }
    }
    func.return
  }
  memref.global "private" constant @weights_hw : memref<1x7x8x16x16xf32> = dense_resource<we9aaadfd2079dcb4>
  func.func private @wide(%stem: memref<1x13x11x16xf32>, %weights_hw: memref<1x7x8x16x16xf32>, %out: memref<1x15x13x16xf32>) attributes {conv.algorithm = "winograd", conv.schedule = ""} {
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
    %patches = memref.alloca() : memref<7x8x6x16xf32>
    %patches_h = memref.alloca() : memref<7x8x6x16xf32>
    %patches_hw = memref.alloca() : memref<7x8x6x16xf32>
    %sums = memref.alloca() : memref<7x8x6x16xf32>
    %sums_h = memref.alloca() : memref<5x8x6x16xf32>
    %sums_hw = memref.alloca() : memref<5x6x6x16xf32>
    affine.for %patches_h_1 = 0 to 7 {
      affine.for %patches_w = 0 to 8 {
        affine.for %patches_t = 0 to 6 {
          affine.for %patches_c = 0 to 16 {
            %17 = affine.if affine_set<(d0, d1, d2) : ((d0 floordiv 2) * 5 + d1 - 1 >= 0, -(d0 floordiv 2) * 5 - d1 + 13 >= 0, (d0 mod 2) * 6 + d2 - 1 >= 0, -(d0 mod 2) * 6 - d2 + 11 >= 0)>(%patches_t, %patches_h_1, %patches_w) -> (f32) {
              %18 = affine.load %stem[0, (%patches_t floordiv 2) * 5 + %patches_h_1 - 1, (%patches_t mod 2) * 6 + %patches_w - 1, %patches_c] : memref<1x13x11x16xf32>
              affine.yield %18 : f32
            } else {
              affine.yield %16 : f32
            }
            affine.store %17, %patches[%patches_h_1, %patches_w, %patches_t, %patches_c] : memref<7x8x6x16xf32>
          }
        }
      }
    }
    affine.for %patches_h_w = 0 to 8 {
      affine.for %patches_h_t = 0 to 6 {
        affine.for %patches_h_c = 0 to 16 {
          %19 = affine.load %patches[0, %patches_h_w, %patches_h_t, %patches_h_c] : memref<7x8x6x16xf32>
          %20 = affine.load %patches[1, %patches_h_w, %patches_h_t, %patches_h_c] : memref<7x8x6x16xf32>
          %21 = affine.load %patches[2, %patches_h_w, %patches_h_t, %patches_h_c] : memref<7x8x6x16xf32>
          %22 = affine.load %patches[3, %patches_h_w, %patches_h_t, %patches_h_c] : memref<7x8x6x16xf32>
          %23 = affine.load %patches[4, %patches_h_w, %patches_h_t, %patches_h_c] : memref<7x8x6x16xf32>
          %24 = affine.load %patches[5, %patches_h_w, %patches_h_t, %patches_h_c] : memref<7x8x6x16xf32>
          %25 = affine.load %patches[6, %patches_h_w, %patches_h_t, %patches_h_c] : memref<7x8x6x16xf32>
          %26 = arith.addf %20, %24 : f32
          %27 = math.fma %15, %22, %26 : f32
          %28 = arith.addf %19, %23 : f32
          %29 = math.fma %15, %21, %28 : f32
          %30 = arith.addf %27, %29 : f32
          %31 = arith.subf %27, %29 : f32
          %32 = math.fma %14, %20, %24 : f32
          %33 = math.fma %13, %22, %32 : f32
          %34 = arith.mulf %12, %19 : f32
          %35 = math.fma %11, %21, %34 : f32
          %36 = math.fma %10, %23, %35 : f32
          %37 = arith.addf %33, %36 : f32
          %38 = arith.subf %33, %36 : f32
          %39 = math.fma %9, %20, %24 : f32
          %40 = math.fma %8, %22, %39 : f32
          %41 = arith.mulf %10, %19 : f32
          %42 = math.fma %11, %21, %41 : f32
          %43 = math.fma %12, %23, %42 : f32
          %44 = arith.addf %40, %43 : f32
          %45 = arith.subf %40, %43 : f32
          %46 = arith.subf %25, %19 : f32
          %47 = math.fma %7, %21, %46 : f32
          %48 = math.fma %6, %23, %47 : f32
          affine.store %30, %patches_h[0, %patches_h_w, %patches_h_t, %patches_h_c] : memref<7x8x6x16xf32>
          affine.store %31, %patches_h[1, %patches_h_w, %patches_h_t, %patches_h_c] : memref<7x8x6x16xf32>
          affine.store %37, %patches_h[2, %patches_h_w, %patches_h_t, %patches_h_c] : memref<7x8x6x16xf32>
          affine.store %38, %patches_h[3, %patches_h_w, %patches_h_t, %patches_h_c] : memref<7x8x6x16xf32>
          affine.store %44, %patches_h[4, %patches_h_w, %patches_h_t, %patches_h_c] : memref<7x8x6x16xf32>
          affine.store %45, %patches_h[5, %patches_h_w, %patches_h_t, %patches_h_c] : memref<7x8x6x16xf32>
          affine.store %48, %patches_h[6, %patches_h_w, %patches_h_t, %patches_h_c] : memref<7x8x6x16xf32>
        }
      }
    }
    affine.for %patches_hw_h = 0 to 7 {
      affine.for %patches_hw_t = 0 to 6 {
        affine.for %patches_hw_c = 0 to 16 {
          %49 = affine.load %patches_h[%patches_hw_h, 0, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>
          %50 = affine.load %patches_h[%patches_hw_h, 1, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>
          %51 = affine.load %patches_h[%patches_hw_h, 2, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>
          %52 = affine.load %patches_h[%patches_hw_h, 3, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>
          %53 = affine.load %patches_h[%patches_hw_h, 4, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>
          %54 = affine.load %patches_h[%patches_hw_h, 5, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>
          %55 = affine.load %patches_h[%patches_hw_h, 6, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>
          %56 = affine.load %patches_h[%patches_hw_h, 7, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>
          %57 = arith.addf %51, %55 : f32
          %58 = math.fma %15, %53, %57 : f32
          %59 = arith.addf %50, %54 : f32
          %60 = math.fma %15, %52, %59 : f32
          %61 = arith.addf %58, %60 : f32
          %62 = arith.subf %58, %60 : f32
          %63 = math.fma %14, %51, %55 : f32
          %64 = math.fma %13, %53, %63 : f32
          %65 = arith.mulf %12, %50 : f32
          %66 = math.fma %11, %52, %65 : f32
          %67 = math.fma %10, %54, %66 : f32
          %68 = arith.addf %64, %67 : f32
          %69 = arith.subf %64, %67 : f32
          %70 = math.fma %9, %51, %55 : f32
          %71 = math.fma %8, %53, %70 : f32
          %72 = arith.mulf %10, %50 : f32
          %73 = math.fma %11, %52, %72 : f32
          %74 = math.fma %12, %54, %73 : f32
          %75 = arith.addf %71, %74 : f32
          %76 = arith.subf %71, %74 : f32
          %77 = arith.subf %55, %49 : f32
          %78 = math.fma %7, %51, %77 : f32
          %79 = math.fma %6, %53, %78 : f32
          %80 = arith.subf %56, %50 : f32
          %81 = math.fma %7, %52, %80 : f32
          %82 = math.fma %6, %54, %81 : f32
          affine.store %79, %patches_hw[%patches_hw_h, 0, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>
          affine.store %61, %patches_hw[%patches_hw_h, 1, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>
          affine.store %62, %patches_hw[%patches_hw_h, 2, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>
          affine.store %68, %patches_hw[%patches_hw_h, 3, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>
          affine.store %69, %patches_hw[%patches_hw_h, 4, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>
          affine.store %75, %patches_hw[%patches_hw_h, 5, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>
          affine.store %76, %patches_hw[%patches_hw_h, 6, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>
          affine.store %82, %patches_hw[%patches_hw_h, 7, %patches_hw_t, %patches_hw_c] : memref<7x8x6x16xf32>
        }
      }
    }
    affine.for %h = 0 to 7 {
      affine.for %w = 0 to 8 {
        affine.for %t = 0 to 6 {
          affine.for %f = 0 to 16 {
            affine.store %16, %sums[%h, %w, %t, %f] : memref<7x8x6x16xf32>
            affine.for %c = 0 to 16 {
              %83 = affine.load %patches_hw[%h, %w, %t, %c] : memref<7x8x6x16xf32>
              %84 = affine.load %weights_hw[0, %h, %w, %c, %f] : memref<1x7x8x16x16xf32>
              %85 = arith.mulf %83, %84 : f32
              %86 = affine.load %sums[%h, %w, %t, %f] : memref<7x8x6x16xf32>
              %87 = arith.addf %86, %85 : f32
              affine.store %87, %sums[%h, %w, %t, %f] : memref<7x8x6x16xf32>
            }
          }
        }
      }
    }
    affine.for %sums_h_w = 0 to 8 {
      affine.for %sums_h_t = 0 to 6 {
        affine.for %sums_h_f = 0 to 16 {
          %88 = affine.load %sums[0, %sums_h_w, %sums_h_t, %sums_h_f] : memref<7x8x6x16xf32>
          %89 = affine.load %sums[1, %sums_h_w, %sums_h_t, %sums_h_f] : memref<7x8x6x16xf32>
          %90 = affine.load %sums[2, %sums_h_w, %sums_h_t, %sums_h_f] : memref<7x8x6x16xf32>
          %91 = affine.load %sums[3, %sums_h_w, %sums_h_t, %sums_h_f] : memref<7x8x6x16xf32>
          %92 = affine.load %sums[4, %sums_h_w, %sums_h_t, %sums_h_f] : memref<7x8x6x16xf32>
          %93 = affine.load %sums[5, %sums_h_w, %sums_h_t, %sums_h_f] : memref<7x8x6x16xf32>
          %94 = affine.load %sums[6, %sums_h_w, %sums_h_t, %sums_h_f] : memref<7x8x6x16xf32>
          %95 = arith.addf %88, %89 : f32
          %96 = arith.subf %88, %89 : f32
          %97 = arith.addf %90, %91 : f32
          %98 = arith.subf %90, %91 : f32
          %99 = arith.addf %92, %93 : f32
          %100 = arith.subf %92, %93 : f32
          %101 = arith.addf %95, %97 : f32
          %102 = arith.addf %101, %99 : f32
          %103 = math.fma %10, %98, %96 : f32
          %104 = math.fma %12, %100, %103 : f32
          %105 = math.fma %9, %97, %95 : f32
          %106 = math.fma %14, %99, %105 : f32
          %107 = math.fma %5, %98, %96 : f32
          %108 = math.fma %4, %100, %107 : f32
          %109 = arith.addf %95, %94 : f32
          %110 = math.fma %3, %97, %109 : f32
          %111 = math.fma %2, %99, %110 : f32
          affine.store %102, %sums_h[0, %sums_h_w, %sums_h_t, %sums_h_f] : memref<5x8x6x16xf32>
          affine.store %104, %sums_h[1, %sums_h_w, %sums_h_t, %sums_h_f] : memref<5x8x6x16xf32>
          affine.store %106, %sums_h[2, %sums_h_w, %sums_h_t, %sums_h_f] : memref<5x8x6x16xf32>
          affine.store %108, %sums_h[3, %sums_h_w, %sums_h_t, %sums_h_f] : memref<5x8x6x16xf32>
          affine.store %111, %sums_h[4, %sums_h_w, %sums_h_t, %sums_h_f] : memref<5x8x6x16xf32>
        }
      }
    }
    affine.for %sums_hw_h = 0 to 5 {
      affine.for %sums_hw_t = 0 to 6 {
        affine.for %sums_hw_f = 0 to 16 {
          %112 = affine.load %sums_h[%sums_hw_h, 0, %sums_hw_t, %sums_hw_f] : memref<5x8x6x16xf32>
          %113 = affine.load %sums_h[%sums_hw_h, 1, %sums_hw_t, %sums_hw_f] : memref<5x8x6x16xf32>
          %114 = affine.load %sums_h[%sums_hw_h, 2, %sums_hw_t, %sums_hw_f] : memref<5x8x6x16xf32>
          %115 = affine.load %sums_h[%sums_hw_h, 3, %sums_hw_t, %sums_hw_f] : memref<5x8x6x16xf32>
          %116 = affine.load %sums_h[%sums_hw_h, 4, %sums_hw_t, %sums_hw_f] : memref<5x8x6x16xf32>
          %117 = affine.load %sums_h[%sums_hw_h, 5, %sums_hw_t, %sums_hw_f] : memref<5x8x6x16xf32>
          %118 = affine.load %sums_h[%sums_hw_h, 6, %sums_hw_t, %sums_hw_f] : memref<5x8x6x16xf32>
          %119 = affine.load %sums_h[%sums_hw_h, 7, %sums_hw_t, %sums_hw_f] : memref<5x8x6x16xf32>
          %120 = arith.addf %113, %114 : f32
          %121 = arith.subf %113, %114 : f32
          %122 = arith.addf %115, %116 : f32
          %123 = arith.subf %115, %116 : f32
          %124 = arith.addf %117, %118 : f32
          %125 = arith.subf %117, %118 : f32
          %126 = arith.addf %112, %120 : f32
          %127 = arith.addf %126, %122 : f32
          %128 = arith.addf %127, %124 : f32
          %129 = math.fma %10, %123, %121 : f32
          %130 = math.fma %12, %125, %129 : f32
          %131 = math.fma %9, %122, %120 : f32
          %132 = math.fma %14, %124, %131 : f32
          %133 = math.fma %5, %123, %121 : f32
          %134 = math.fma %4, %125, %133 : f32
          %135 = math.fma %3, %122, %120 : f32
          %136 = math.fma %2, %124, %135 : f32
          %137 = arith.addf %121, %119 : f32
          %138 = math.fma %1, %123, %137 : f32
          %139 = math.fma %0, %125, %138 : f32
          affine.store %128, %sums_hw[%sums_hw_h, 0, %sums_hw_t, %sums_hw_f] : memref<5x6x6x16xf32>
          affine.store %130, %sums_hw[%sums_hw_h, 1, %sums_hw_t, %sums_hw_f] : memref<5x6x6x16xf32>
          affine.store %132, %sums_hw[%sums_hw_h, 2, %sums_hw_t, %sums_hw_f] : memref<5x6x6x16xf32>
          affine.store %134, %sums_hw[%sums_hw_h, 3, %sums_hw_t, %sums_hw_f] : memref<5x6x6x16xf32>
          affine.store %136, %sums_hw[%sums_hw_h, 4, %sums_hw_t, %sums_hw_f] : memref<5x6x6x16xf32>
          affine.store %139, %sums_hw[%sums_hw_h, 5, %sums_hw_t, %sums_hw_f] : memref<5x6x6x16xf32>
        }
      }
    }
    affine.for %out_fill0 = 0 to 1 {
      affine.for %out_fill1 = 0 to 1 {
        affine.for %out_fill2 = 0 to 13 {
          affine.for %out_fill3 = 0 to 16 {
            affine.store %16, %out[%out_fill0, %out_fill1, %out_fill2, %out_fill3] : memref<1x15x13x16xf32>
          }
        }
      }
    }
    affine.for %out_fill0_1 = 0 to 1 {
      affine.for %out_fill1_1 = 0 to 1 {
        affine.for %out_fill2_1 = 0 to 13 {
          affine.for %out_fill3_1 = 0 to 16 {
            affine.store %16, %out[%out_fill0_1, %out_fill1_1 + 14, %out_fill2_1, %out_fill3_1] : memref<1x15x13x16xf32>
          }
        }
      }
    }
    affine.for %out_fill0_2 = 0 to 1 {
      affine.for %out_fill1_2 = 0 to 13 {
        affine.for %out_fill2_2 = 0 to 2 {
          affine.for %out_fill3_2 = 0 to 16 {
            affine.store %16, %out[%out_fill0_2, %out_fill1_2 + 1, %out_fill2_2 * 12, %out_fill3_2] : memref<1x15x13x16xf32>
          }
        }
      }
    }
    affine.for %out_t = 0 to 6 {
      affine.for %out_f = 0 to 16 {
        affine.for %out_h = 0 to 5 {
          affine.for %out_w = 0 to 6 {
            affine.if affine_set<(d0, d1, d2) : (-(d0 floordiv 2) * 5 - d1 + 12 >= 0, -(d0 mod 2) * 6 - d2 + 10 >= 0)>(%out_t, %out_h, %out_w) {
              %140 = affine.load %sums_hw[%out_h, %out_w, %out_t, %out_f] : memref<5x6x6x16xf32>
              %141 = affine.load %stem[0, (%out_t floordiv 2) * 5 + %out_h, (%out_t mod 2) * 6 + %out_w, %out_f] : memref<1x13x11x16xf32>
              %142 = arith.addf %140, %141 : f32
              affine.store %142, %out[0, (%out_t floordiv 2) * 5 + %out_h + 1, (%out_t mod 2) * 6 + %out_w + 1, %out_f] : memref<1x15x13x16xf32>
            }
          }
        }
      }
    }
    func.return
  }
  memref.global "private" constant @weights_1 : memref<1x3x3x16xf32> = dense<[[[[-0.204219535, 0.2042218, -0.496506423, 0.0195114147, -0.0387665369, -0.0214960109, -0.108708434, 0.369351625, 0.253697604, 0.359885484, -0.723670959, 0.3765136, 0.273448706, -0.365529746, 0.380729884, 0.437000155], [-0.136033162, -0.333677739, -0.301205546, 0.0151585238, 0.106789343, -0.302316338, 0.0551516414, -0.442464948, -0.275867403, -0.231405661, 0.11782828, -0.0858103633, -0.454838037, -0.209232569, -0.272985667, 0.537642777], [0.234821573, 0.0847906545, 0.353462815, 0.143790379, 0.0488528572, 0.130027324, -0.0414487123, -0.150180832, -0.410748869, -0.487997502, -0.412696481, -0.491340667, -0.268507898, -0.292887479, -0.356493801, -0.170102775]], [[0.173346475, -0.115943901, 0.134994447, 0.336068034, -0.0307843983, -0.125163749, -0.00628092699, 0.0287698675, 0.101143532, 0.0222810302, -3.593200e-02, 0.532932043, -0.283792347, 0.0251493677, 0.264047176, 0.47448656], [-0.120141976, 0.14089565, -0.00281346426, 0.200368166, 0.185538232, 0.258265704, -0.413191646, 0.0854650438, -0.56687516, 0.57460928, 0.244457439, -0.211769983, 0.452352405, 0.26332131, -0.169047892, 0.126195371], [-0.0261518378, 0.533854067, 0.290273696, 0.00212920248, -0.0272669476, 0.690988243, 0.99454993, -0.336771131, -0.27638337, 0.511324525, 0.651645839, -0.282320112, 0.0679492429, 2.959290e-02, 0.299151808, -0.229481176]], [[-0.101522364, -0.113870539, 0.0217999723, 0.142525971, -0.164911836, -0.147613928, -0.125783086, -0.129781395, 0.43009612, -0.149760649, 0.110267363, -0.147749782, -0.506388366, 0.251733512, -0.452263445, 0.343955874], [0.198079839, 0.181526184, 0.198101699, 0.0378618203, 0.296772033, -0.261987329, 0.678017139, 0.256253153, -0.0357326567, -0.687337577, -0.341799378, 0.22566323, -0.223056391, 0.239050731, 0.0270647127, 0.22274363], [0.330294847, -0.0688250661, 0.371865243, -9.337250e-02, -0.460611492, -0.0757320598, 0.347981483, -0.280185342, 0.286385208, 0.0946734548, 0.229099452, 0.152974874, 0.0377480164, -0.256621331, -5.245540e-02, 0.0768328831]]]]>
  func.func private @depthwise(%wide: memref<1x15x13x16xf32>, %weights: memref<1x3x3x16xf32>, %out: memref<1x7x6x16xf32>) attributes {conv.algorithm = "direct", conv.schedule = ""} {
    %0 = arith.constant 0.000000e+00 : f32
    %sums = memref.alloca() : memref<1x7x6x16xf32>
    affine.for %n = 0 to 1 {
      affine.for %oh = 0 to 7 {
        affine.for %ow = 0 to 6 {
          affine.for %f = 0 to 16 {
            affine.store %0, %sums[%n, %oh, %ow, %f] : memref<1x7x6x16xf32>
            affine.for %kh = 0 to 3 {
              affine.for %kw = 0 to 3 {
                %1 = affine.load %wide[%n, %oh * 2 + %kh, %ow * 2 + %kw, %f] : memref<1x15x13x16xf32>
                %2 = affine.load %weights[0, %kh, %kw, %f] : memref<1x3x3x16xf32>
                %3 = arith.mulf %1, %2 : f32
                %4 = affine.load %sums[%n, %oh, %ow, %f] : memref<1x7x6x16xf32>
                %5 = arith.addf %4, %3 : f32
                affine.store %5, %sums[%n, %oh, %ow, %f] : memref<1x7x6x16xf32>
              }
            }
          }
        }
      }
    }
    affine.for %out_n = 0 to 1 {
      affine.for %out_oh = 0 to 7 {
        affine.for %out_ow = 0 to 6 {
          affine.for %out_f = 0 to 16 {
            %6 = affine.load %sums[%out_n, %out_oh, %out_ow, %out_f] : memref<1x7x6x16xf32>
            affine.store %6, %out[%out_n, %out_oh, %out_ow, %out_f] : memref<1x7x6x16xf32>
          }
        }
      }
    }
    func.return
  }
  func.func private @head_input(%depthwise: memref<1x7x6x16xf32>, %out: memref<1x1x16xf32>) attributes {conv.algorithm = "reduce", conv.schedule = ""} {
    %0 = arith.constant 4.200000e+01 : f32
    %1 = arith.constant 0.000000e+00 : f32
    %p = memref.alloca() : memref<1x1x1x16xf32>
    %p_1 = memref.alloca() : memref<1x1x1x16xf32>
    affine.for %n = 0 to 1 {
      affine.for %h = 0 to 1 {
        affine.for %w = 0 to 1 {
          affine.for %c = 0 to 16 {
            affine.store %1, %p[%n, %h, %w, %c] : memref<1x1x1x16xf32>
            affine.for %kh = 0 to 7 {
              affine.for %kw = 0 to 6 {
                %2 = affine.load %depthwise[%n, %kh, %kw, %c] : memref<1x7x6x16xf32>
                %3 = affine.load %p[%n, %h, %w, %c] : memref<1x1x1x16xf32>
                %4 = arith.addf %3, %2 : f32
                affine.store %4, %p[%n, %h, %w, %c] : memref<1x1x1x16xf32>
              }
            }
          }
        }
      }
    }
    affine.for %p_1_n = 0 to 1 {
      affine.for %p_1_h = 0 to 1 {
        affine.for %p_1_w = 0 to 1 {
          affine.for %p_1_c = 0 to 16 {
            %5 = affine.load %p[%p_1_n, %p_1_h, %p_1_w, %p_1_c] : memref<1x1x1x16xf32>
            %6 = arith.divf %5, %0 : f32
            affine.store %6, %p_1[%p_1_n, %p_1_h, %p_1_w, %p_1_c] : memref<1x1x1x16xf32>
          }
        }
      }
    }
    affine.for %out_n = 0 to 1 {
      affine.for %out_c = 0 to 1 {
        affine.for %out_w = 0 to 16 {
          %7 = affine.load %p_1[%out_n, 0, 0, %out_w] : memref<1x1x1x16xf32>
          affine.store %7, %out[%out_n, %out_c, %out_w] : memref<1x1x16xf32>
        }
      }
    }
    func.return
  }
  memref.global "private" constant @weights_2 : memref<1x1x16x8xf32> = dense<[[[[4.802880e-02, -0.0244947951, -0.0543787628, 0.306345612, -0.0381882265, 0.000000e+00, 0.000000e+00, 0.000000e+00], [0.056088347, -0.11371588, -0.229324177, 0.213345066, 0.0886747688, 0.000000e+00, 0.000000e+00, 0.000000e+00], [-0.199968681, -0.120656334, 0.237196609, -0.16187562, 0.0394681916, 0.000000e+00, 0.000000e+00, 0.000000e+00], [-0.106128037, -0.0880080462, 0.225531846, -0.078134954, -0.43404904, 0.000000e+00, 0.000000e+00, 0.000000e+00], [-0.0534946099, -0.0658734888, -0.105316646, 0.15300785, 0.13258481, 0.000000e+00, 0.000000e+00, 0.000000e+00], [0.110821977, 0.336904585, -0.0514295027, 0.0377641954, -0.0288909245, 0.000000e+00, 0.000000e+00, 0.000000e+00], [0.116998263, 0.200647175, 0.248265505, 0.299778461, 0.469571471, 0.000000e+00, 0.000000e+00, 0.000000e+00], [0.296368599, -0.104799971, -0.0487732403, -0.318524301, 0.0734934807, 0.000000e+00, 0.000000e+00, 0.000000e+00], [0.27254346, -0.163120911, 0.41418013, -0.224242747, 0.0428976044, 0.000000e+00, 0.000000e+00, 0.000000e+00], [-0.0136246989, -0.000554071332, 0.260454625, -0.091345869, 0.0820937231, 0.000000e+00, 0.000000e+00, 0.000000e+00], [-0.0272025596, 0.134925604, 0.0726911575, 0.165542588, 0.067566976, 0.000000e+00, 0.000000e+00, 0.000000e+00], [-0.172033221, -0.137187332, 0.374609381, 1.972700e-01, 0.077357024, 0.000000e+00, 0.000000e+00, 0.000000e+00], [0.179583251, 0.440396637, 0.125529274, 0.138144866, 0.0186321102, 0.000000e+00, 0.000000e+00, 0.000000e+00], [5.426630e-01, 0.335970104, -0.120344199, -0.342086673, 0.0173739176, 0.000000e+00, 0.000000e+00, 0.000000e+00], [0.135568589, -0.114091486, 0.0869773477, 0.0617982261, -0.00688221399, 0.000000e+00, 0.000000e+00, 0.000000e+00], [-0.554503143, -0.353827626, -0.188606188, -0.158886343, 0.683967352, 0.000000e+00, 0.000000e+00, 0.000000e+00]]]]>
  func.func private @head(%head_input: memref<1x1x16xf32>, %weights: memref<1x1x16x8xf32>, %out: memref<1x1x5xf32>) attributes {conv.algorithm = "direct", conv.schedule = ""} {
    %0 = arith.constant 0.000000e+00 : f32
    %sums = memref.alloca() : memref<1x1x8xf32>
    affine.for %n = 0 to 1 {
      affine.for %ow = 0 to 1 {
        affine.for %f = 0 to 8 {
          affine.store %0, %sums[%n, %ow, %f] : memref<1x1x8xf32>
          affine.for %kw = 0 to 1 {
            affine.for %c = 0 to 16 {
              %1 = affine.load %head_input[%n, %ow + %kw, %c] : memref<1x1x16xf32>
              %2 = affine.load %weights[0, %kw, %c, %f] : memref<1x1x16x8xf32>
              %3 = arith.mulf %1, %2 : f32
              %4 = affine.load %sums[%n, %ow, %f] : memref<1x1x8xf32>
              %5 = arith.addf %4, %3 : f32
              affine.store %5, %sums[%n, %ow, %f] : memref<1x1x8xf32>
            }
          }
        }
      }
    }
    affine.for %out_n = 0 to 1 {
      affine.for %out_ow = 0 to 1 {
        affine.for %out_f = 0 to 5 {
          %6 = affine.load %sums[%out_n, %out_ow, %out_f] : memref<1x1x8xf32>
          affine.store %6, %out[%out_n, %out_ow, %out_f] : memref<1x1x5xf32>
        }
      }
    }
    func.return
  }
  func.func private @head_output(%head: memref<1x1x5xf32>, %out: memref<1x5xf32>) attributes {conv.algorithm = "window", conv.schedule = ""} {
    affine.for %n = 0 to 1 {
      affine.for %c = 0 to 5 {
        %0 = affine.load %head[%n, 0, %c] : memref<1x1x5xf32>
        affine.store %0, %out[%n, %c] : memref<1x5xf32>
      }
    }
    func.return
  }
  func.func @main(%image: memref<1x3x13x11xf32>) -> memref<1x5xf32> attributes {conv.input_names = ["image"], conv.output_names = ["logits"]} {
    %b1 = memref.get_global @b1 : memref<16xf32>
    %weights = memref.get_global @weights : memref<1x3x3x3x16xf32>
    %stem = memref.alloc() : memref<1x13x11x16xf32>
    func.call @stem(%image, %weights, %b1, %stem) {conv.layer = "stem", conv.flops = 123552 : i64} : (memref<1x3x13x11xf32>, memref<1x3x3x3x16xf32>, memref<16xf32>, memref<1x13x11x16xf32>) -> ()
    %weights_hw = memref.get_global @weights_hw : memref<1x7x8x16x16xf32>
    %wide = memref.alloc() : memref<1x15x13x16xf32>
    func.call @wide(%stem, %weights_hw, %wide) {conv.layer = "wide", conv.flops = 658944 : i64} : (memref<1x13x11x16xf32>, memref<1x7x8x16x16xf32>, memref<1x15x13x16xf32>) -> ()
    %weights_1 = memref.get_global @weights_1 : memref<1x3x3x16xf32>
    %depthwise = memref.alloc() : memref<1x7x6x16xf32>
    func.call @depthwise(%wide, %weights_1, %depthwise) {conv.layer = "depthwise", conv.flops = 12096 : i64} : (memref<1x15x13x16xf32>, memref<1x3x3x16xf32>, memref<1x7x6x16xf32>) -> ()
    %head_input = memref.alloc() : memref<1x1x16xf32>
    func.call @head_input(%depthwise, %head_input) {conv.layer = "head_input"} : (memref<1x7x6x16xf32>, memref<1x1x16xf32>) -> ()
    %weights_2 = memref.get_global @weights_2 : memref<1x1x16x8xf32>
    %head = memref.alloc() : memref<1x1x5xf32>
    func.call @head(%head_input, %weights_2, %head) {conv.layer = "head", conv.flops = 160 : i64} : (memref<1x1x16xf32>, memref<1x1x16x8xf32>, memref<1x1x5xf32>) -> ()
    %head_output = memref.alloc() : memref<1x5xf32>
    func.call @head_output(%head, %head_output) {conv.layer = "head_output"} : (memref<1x1x5xf32>, memref<1x5xf32>) -> ()
    memref.dealloc %stem : memref<1x13x11x16xf32>
    memref.dealloc %wide : memref<1x15x13x16xf32>
    memref.dealloc %depthwise : memref<1x7x6x16xf32>
    memref.dealloc %head_input : memref<1x1x16xf32>
    memref.dealloc %head : memref<1x1x5xf32>
    func.return %head_output : memref<1x5xf32>
  }
}
