// RUN: convopt-opt %s -p expand-math | filecheck %s

// CHECK-NOT: math.
// CHECK: vector.fma
// CHECK: arith.shli
// CHECK-NOT: math.tanh
// CHECK: arith.divf
// CHECK-NEXT: math.copysign
// CHECK-NEXT: math.exp %scalar : f32
// CHECK-NEXT: math.exp %wide : vector<4xf64>
func.func @main(%x: vector<4xf32>, %scalar: f32, %wide: vector<4xf64>) -> vector<4xf32> {
  %a = math.exp %x : vector<4xf32>
  %b = math.tanh %a : vector<4xf32>
  %c = math.exp %scalar : f32
  %d = math.exp %wide : vector<4xf64>
  return %b : vector<4xf32>
}

// The maximum takes the sum before it is rounded.
// CHECK-LABEL: @half
// CHECK:      %[[SUM:.*]] = arith.addf {{.*}} : vector<4xf32>
// CHECK:      %[[MAX:.*]] = arith.maximumf %[[SUM]], {{.*}} : vector<4xf32>
// CHECK-NEXT: arith.truncf %[[MAX]] : vector<4xf32> to vector<4xf16>
func.func @half(%x: vector<4xf16>, %y: vector<4xf16>) -> vector<4xf16> {
  %sum = arith.addf %x, %y : vector<4xf16>
  %larger = arith.maximumf %sum, %y : vector<4xf16>
  return %larger : vector<4xf16>
}

// A SiLU negates nothing, and divides x itself.
// CHECK-LABEL: @silu
// CHECK:      arith.maximumf %x,
// CHECK-NOT:  arith.mulf
// CHECK:      %[[Y:.*]] = arith.divf %x,
// CHECK-NEXT: return %[[Y]]
func.func @silu(%x: vector<4xf32>) -> vector<4xf32> {
  %one = arith.constant 1.0 : f32
  %ones = vector.broadcast %one : f32 to vector<4xf32>
  %negated = arith.negf %x : vector<4xf32>
  %power = math.exp %negated : vector<4xf32>
  %sum = arith.addf %power, %ones : vector<4xf32>
  %gate = arith.divf %ones, %sum : vector<4xf32>
  %y = arith.mulf %x, %gate : vector<4xf32>
  return %y : vector<4xf32>
}
