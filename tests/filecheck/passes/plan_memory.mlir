// RUN: convopt-opt %s -p plan-memory | filecheck %s

!m = memref<16xf32>
func.func private @kernel(%in: !m, %out: !m) {
  return
}
func.func private @add(%a: !m, %b: !m, %out: !m) attributes {conv.in_place = array<i64: 0>} {
  return
}
func.func private @half(%in: memref<8xf32, strided<[1]>>, %out: !m) {
  return
}

// CHECK-LABEL: func.func @reuse
// CHECK-NEXT: %arena = memref.alloc() : memref<128xi8>
// CHECK-NEXT: %[[START:.*]] = arith.constant 0
// CHECK-NEXT: %a = memref.view %arena[%[[START]]][]
// CHECK-NEXT: %[[NEXT:.*]] = arith.constant 64
// CHECK-NEXT: %b = memref.view %arena[%[[NEXT]]][]
// CHECK-NEXT: %c = memref.view %arena[%[[START]]][]
// CHECK: call @kernel(%c, %y)
// CHECK-NEXT: memref.dealloc %arena
// CHECK-NEXT: return
func.func @reuse(%x: !m, %y: !m) {
  %a = memref.alloc() : !m
  %b = memref.alloc() : !m
  %c = memref.alloc() : !m
  func.call @kernel(%x, %a) : (!m, !m) -> ()
  func.call @kernel(%a, %b) : (!m, !m) -> ()
  func.call @kernel(%b, %c) : (!m, !m) -> ()
  func.call @kernel(%c, %y) : (!m, !m) -> ()
  memref.dealloc %a : !m
  return
}

// CHECK-LABEL: func.func @in_place
// CHECK-NEXT: memref<64xi8>
// CHECK: call @add(%a, %x, %a)
// CHECK-NEXT: call @kernel(%a, %y)
func.func @in_place(%x: !m, %y: !m) {
  %a = memref.alloc() : !m
  %b = memref.alloc() : !m
  func.call @kernel(%x, %a) : (!m, !m) -> ()
  func.call @add(%a, %x, %b) : (!m, !m, !m) -> ()
  func.call @kernel(%b, %y) : (!m, !m) -> ()
  return
}

// CHECK-LABEL: func.func @not_in_place
// CHECK: call @add(%x, %x, %argument)
// CHECK-NEXT: call @add(%argument, %x, %still_needed)
// CHECK-NEXT: call @add(%still_needed, %still_needed, %passed_twice)
// CHECK-NEXT: call @add(%x, %passed_twice, %not_allowed)
func.func @not_in_place(%x: !m, %y: !m) {
  %argument = memref.alloc() : !m
  %still_needed = memref.alloc() : !m
  %passed_twice = memref.alloc() : !m
  %not_allowed = memref.alloc() : !m
  func.call @add(%x, %x, %argument) : (!m, !m, !m) -> ()
  func.call @add(%argument, %x, %still_needed) : (!m, !m, !m) -> ()
  func.call @add(%still_needed, %still_needed, %passed_twice) : (!m, !m, !m) -> ()
  func.call @add(%x, %passed_twice, %not_allowed) : (!m, !m, !m) -> ()
  func.call @add(%not_allowed, %argument, %y) : (!m, !m, !m) -> ()
  return
}

// CHECK-LABEL: func.func @a_view_keeps_its_buffer_alive
// CHECK-NEXT: memref<128xi8>
func.func @a_view_keeps_its_buffer_alive(%x: !m) {
  %a = memref.alloc() : !m
  %b = memref.alloc() : !m
  %part = memref.subview %a[0] [8] [1] : !m to memref<8xf32, strided<[1]>>
  func.call @kernel(%x, %a) : (!m, !m) -> ()
  func.call @half(%part, %b) : (memref<8xf32, strided<[1]>>, !m) -> ()
  return
}

// CHECK-LABEL: func.func @left_alone
// CHECK-NEXT: %loaded = memref.alloc()
// CHECK-NEXT: %returned = memref.alloc()
func.func @left_alone(%x: !m) -> (!m, f32) {
  %loaded = memref.alloc() : !m
  %returned = memref.alloc() : !m
  func.call @kernel(%x, %loaded) : (!m, !m) -> ()
  func.call @kernel(%loaded, %returned) : (!m, !m) -> ()
  %first = affine.load %loaded[0] : !m
  return %returned, %first : !m, f32
}
