// A 3x3 layer of ResNet's first stage: 64 channels of 56x56, with bias and ReLU.
func.func @main(%image: tensor<1x56x56x64xf32>, %filter: tensor<3x3x64x64xf32>,
                %bias: tensor<64xf32>) -> tensor<1x56x56x64xf32> {
  %layer = conv.convolution %image, %filter layout(nhwc, hwcf) pads [1, 1, 1, 1]
      bias(%bias : tensor<64xf32>) activation(relu)
      : tensor<1x56x56x64xf32>, tensor<3x3x64x64xf32> -> tensor<1x56x56x64xf32>
  return %layer : tensor<1x56x56x64xf32>
}
