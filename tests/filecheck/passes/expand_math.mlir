// RUN: convopt-opt %s -p expand-math | filecheck %s

// CHECK-NOT: math.
// CHECK: vector.fma
// CHECK: arith.shli
// CHECK-NOT: math.
// CHECK: arith.divf
// CHECK-NEXT: math.exp %scalar : f32
// CHECK-NEXT: math.exp %wide : vector<4xf64>
func.func @main(%x: vector<4xf32>, %scalar: f32, %wide: vector<4xf64>) -> vector<4xf32> {
  %a = math.exp %x : vector<4xf32>
  %b = math.tanh %a : vector<4xf32>
  %c = math.exp %scalar : f32
  %d = math.exp %wide : vector<4xf64>
  return %b : vector<4xf32>
}
