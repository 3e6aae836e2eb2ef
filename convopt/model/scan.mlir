// Gives 1 if some channel of some sample has an extreme value, and otherwise 0.
//
// The bits of a float's magnitude sort like the magnitude, with NaN above infinity. Subtracting
// k * 2^23 from them divides it by 2^k.
func.func @main(%x: $array) -> i32 {
  %zero = arith.constant 0 : i32
  %few = arith.constant 4 : i32
  %many = arith.constant 256 : i32
  %shift = arith.constant 10 : i32
  %magnitude = arith.constant 0x7FFFFFFF : i32
  %by_2 = arith.constant 0x00800000 : i32
  %by_4 = arith.constant 0x01000000 : i32
  %by_16 = arith.constant 0x02000000 : i32
  %by_256 = arith.constant 0x04000000 : i32
  %over_normalised = arith.constant 0x42800000 : i32  // 64.0
  %over_a_byte = arith.constant 0x43800000 : i32  // 256.0
  %near_overflow = arith.constant 0x75000000 : i32  // 2^107
  $dimensions
  %verdicts = memref.alloca($sizes) : $verdicts
  affine.for %outer = 0 to $outer {
    affine.for %inner = 0 to $inner {
      %peak = affine.for %searched = 0 to $cells iter_args(%greatest = %zero) -> i32 {
        %element = affine.load %x[%outer, %searched, %inner] : $array
        %float = $to_f32
        %bits = arith.bitcast %float : f32 to i32
        %size = arith.andi %bits, %magnitude : i32
        %greater = arith.maxsi %greatest, %size : i32
        affine.yield %greater : i32
      }

      // Count the values other than zero that lie under 1/2, 1/4, 1/16 and 1/256 of the peak.
      %level_2 = arith.subi %peak, %by_2 : i32
      %level_4 = arith.subi %peak, %by_4 : i32
      %level_16 = arith.subi %peak, %by_16 : i32
      %level_256 = arith.subi %peak, %by_256 : i32
      %under:4 = affine.for %counted = 0 to $cells
          iter_args(%under_2 = %zero, %under_4 = %zero, %under_16 = %zero, %under_256 = %zero)
          -> (i32, i32, i32, i32) {
        %element = affine.load %x[%outer, %counted, %inner] : $array
        %float = $to_f32
        %bits = arith.bitcast %float : f32 to i32
        %size = arith.andi %bits, %magnitude : i32
        %is_zero = arith.cmpi eq, %size, %zero : i32
        %rank = arith.select %is_zero, %peak, %size : i32
        %is_under_2 = arith.cmpi slt, %rank, %level_2 : i32
        %is_under_4 = arith.cmpi slt, %rank, %level_4 : i32
        %is_under_16 = arith.cmpi slt, %rank, %level_16 : i32
        %is_under_256 = arith.cmpi slt, %rank, %level_256 : i32
        %step_2 = arith.extui %is_under_2 : i1 to i32
        %step_4 = arith.extui %is_under_4 : i1 to i32
        %step_16 = arith.extui %is_under_16 : i1 to i32
        %step_256 = arith.extui %is_under_256 : i1 to i32
        %next_2 = arith.addi %under_2, %step_2 : i32
        %next_4 = arith.addi %under_4, %step_4 : i32
        %next_16 = arith.addi %under_16, %step_16 : i32
        %next_256 = arith.addi %under_256, %step_256 : i32
        affine.yield %next_2, %next_4, %next_16, %next_256 : i32, i32, i32, i32
      }

      // A band between two levels is a gap if it holds under 1/1024 of what lies below it.
      %upper_band = arith.subi %under#0, %under#2 : i32
      %lower_band = arith.subi %under#2, %under#3 : i32
      %upper_share = arith.shrsi %under#2, %shift : i32
      %lower_share = arith.shrsi %under#3, %shift : i32
      %upper_is_thin = arith.cmpi sle, %upper_band, %upper_share : i32
      %lower_is_thin = arith.cmpi sle, %lower_band, %lower_share : i32
      %upper_has_floor = arith.cmpi sgt, %under#2, %few : i32
      %lower_has_floor = arith.cmpi sgt, %under#3, %few : i32
      %upper_gap = arith.andi %upper_is_thin, %upper_has_floor : i1
      %lower_gap = arith.andi %lower_is_thin, %lower_has_floor : i1
      %wide_gap = arith.ori %upper_gap, %lower_gap : i1

      // Chance leaves a narrow band thin more often, so that must be empty, above many values,
      // and under a peak that is too large for normalised data.
      %narrow_is_empty = arith.cmpi eq, %under#0, %under#1 : i32
      %narrow_has_floor = arith.cmpi sgt, %under#1, %many : i32
      %may_be_a_code = arith.cmpi sgt, %peak, %over_normalised : i32
      %stands_apart = arith.andi %narrow_is_empty, %narrow_has_floor : i1
      %narrow_gap = arith.andi %stands_apart, %may_be_a_code : i1
      %gap = arith.ori %wide_gap, %narrow_gap : i1

      // With nothing but zeros below it, a peak is extreme if it is no pixel and no mask.
      %is_alone = arith.cmpi sle, %under#0, %few : i32
      %limit = arith.select %is_alone, %over_a_byte, %near_overflow : i32
      %is_large = arith.cmpi sgt, %peak, %limit : i32
      %is_extreme = arith.ori %gap, %is_large : i1
      %verdict = arith.extui %is_extreme : i1 to i32
      affine.store %verdict, %verdicts[%outer, %inner] : $verdicts
    }
  }
  %found = affine.for %i = 0 to $outer iter_args(%before = %zero) -> i32 {
    %in_row = affine.for %j = 0 to $inner iter_args(%so_far = %before) -> i32 {
      %verdict = affine.load %verdicts[%i, %j] : $verdicts
      %any = arith.maxsi %so_far, %verdict : i32
      affine.yield %any : i32
    }
    affine.yield %in_row : i32
  }
  return %found : i32
}
