// RUN: convopt-opt %s --split-input-file --verify-diagnostics | filecheck %s

// The result's size is inferred.
// CHECK-LABEL: func.func @inferred
// CHECK-SAME: #conv.symbols<@w near 20 from 3>
// CHECK: return %y : tensor<1x4x?xf32, #conv.sizes<[@w - 2]>>
func.func @inferred(%x: tensor<1x2x?xf32, #conv.sizes<[@w]>>, %f: tensor<4x2x3xf32>)
    -> tensor<1x4x?xf32, #conv.sizes<[@w - 2]>>
    attributes {conv.symbols = #conv.symbols<@w near 20 from 3>} {
  %y = conv.convolution %x, %f : tensor<1x2x?xf32, #conv.sizes<[@w]>>, tensor<4x2x3xf32>
  return %y : tensor<1x4x?xf32, #conv.sizes<[@w - 2]>>
}

// -----

func.func @may_be_shorter_than_the_filter(%x: tensor<1x2x?xf32, #conv.sizes<[@w]>>, %f: tensor<4x2x3xf32>)
    attributes {conv.symbols = #conv.symbols<@w near 20 from 1>} {
  // expected-error @below {{it depends on the call}}
  %y = conv.convolution %x, %f : tensor<1x2x?xf32, #conv.sizes<[@w]>>, tensor<4x2x3xf32>
  return
}

// -----

// It is in bounds at the nominal sizes, but not at all.
func.func @out_of_bounds(%x: tensor<?xf32, #conv.sizes<[@a]>>, %y: tensor<?xf32, #conv.sizes<[@b]>>)
    attributes {conv.symbols = #conv.symbols<@a near 20 from 1, @b near 10 from 1>} {
  // expected-error @below {{the subscript i runs from 0 to @b - 1}}
  %z = conv.reduce %x[i] over (i = @b) kind add : tensor<?xf32, #conv.sizes<[@a]>> -> tensor<f32>
  return
}
