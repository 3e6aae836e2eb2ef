// A 3x3 box blur in two passes: along each line, and then down each column.
func.func @blur(%image: memref<502x1003xf32>, %out: memref<500x1001xf32>) {
  %third = arith.constant 0.333333343 : f32
  %across = memref.alloc() : memref<502x1001xf32>
  affine.for %line = 0 to 502 {
    affine.for %cell = 0 to 1001 {
      %left = affine.load %image[%line, %cell] : memref<502x1003xf32>
      %middle = affine.load %image[%line, %cell + 1] : memref<502x1003xf32>
      %right = affine.load %image[%line, %cell + 2] : memref<502x1003xf32>
      %two = arith.addf %left, %middle : f32
      %three = arith.addf %two, %right : f32
      %mean = arith.mulf %three, %third : f32
      affine.store %mean, %across[%line, %cell] : memref<502x1001xf32>
    }
  }
  affine.for %y = 0 to 500 {
    affine.for %x = 0 to 1001 {
      %above = affine.load %across[%y, %x] : memref<502x1001xf32>
      %middle = affine.load %across[%y + 1, %x] : memref<502x1001xf32>
      %below = affine.load %across[%y + 2, %x] : memref<502x1001xf32>
      %two = arith.addf %above, %middle : f32
      %three = arith.addf %two, %below : f32
      %mean = arith.mulf %three, %third : f32
      affine.store %mean, %out[%y, %x] : memref<500x1001xf32>
    }
  }
  memref.dealloc %across : memref<502x1001xf32>
  return
}
