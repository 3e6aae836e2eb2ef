// RUN: convopt-opt %s -p 'conv-select-algorithm{algorithm=winograd tile=2 target=x86-64-v3}' | sed 's/0*e+00//g' | filecheck %s --check-prefix=F2
// RUN: convopt-opt %s -p 'conv-select-algorithm{algorithm=winograd tile=4 target=x86-64-v3}' | sed 's/0*e+00//g' | filecheck %s --check-prefix=F4
// RUN: convopt-opt %s -p 'conv-select-algorithm{algorithm=winograd tile=6 target=x86-64-v3}' | sed 's/0*e+00//g' | filecheck %s --check-prefix=F6

// The input transform, the filter transform and the output transform, of F(2, 3):
// F2: by (dense<{{..}}-1., 0., 1., 0.], [0., 1., 1., 0.], [0., -1., 1., 0.], [0., -1., 0., 1.]]> : tensor<4x4xf64>)
// F2: by (dense<{{..}}-1., 0., 0.], [5.000000e-01, 5.000000e-01, 5.000000e-01], [5.000000e-01, -5.000000e-01, 5.000000e-01], [0., 0., 1.]]> : tensor<4x3xf64>)
// F2: by (dense<{{..}}1., 1., 1., 0.], [0., 1., -1., 1.]]> : tensor<2x4xf64>)
// F(4, 3), whose points are 0, ±3/2, ±2/3 and infinity:
// F4: by (dense<{{..}}1., 0., -2.694{{[0-9]*}}, 0., 1., 0.], {{.*}} : tensor<6x6xf64>)
// F4: by (dense<{{..}}1., 0., 0.], {{.*}}, [0., 0., 1.]]> : tensor<6x3xf64>)
// F4: by (dense<{{..}}1., 1., 1., 1., 1., 0.], [0., 1.5, -1.5, 0.666{{[0-9]*}}, -0.666{{[0-9]*}}, 0.], {{.*}} : tensor<4x6xf64>)
// F(6, 3), whose points are 0, ±1, ±2, ±1/2 and infinity:
// F6: by (dense<{{..}}-1., 0., 5.25, 0., -5.25, 0., 1., 0.], [0., 1., 1., -4.25, -4.25, 1., 1., 0.], {{.*}} : tensor<8x8xf64>)
// F6: by (dense<{{..}}-1., 0., 0.], [-0.222{{.*}}, [0., 0., 1.]]> : tensor<8x3xf64>)
// F6: by (dense<{{..}}1., 1., 1., 1., 1., 1., 1., 0.], [0., 1., -1., 2., -2., 5.000000e-01, -5.000000e-01, 0.], {{.*}} : tensor<6x8xf64>)
func.func @f(%x: tensor<1x14x2xf32>, %w: tensor<3x2x8xf32>) -> tensor<1x12x8xf32> {
  %y = conv.convolution %x, %w layout(nwc, wcf) : tensor<1x14x2xf32>, tensor<3x2x8xf32>
  return %y : tensor<1x12x8xf32>
}
