// A piece that fails does not stop the others, and its line counts from the top of the file.
// RUN: not convopt-opt %s -split-input-file 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix=ERROR < %t

// CHECK: @first
func.func private @first()

// -----

// ERROR: split_input_file.mlir:11:27: error:
func.func private @second(!)

// -----

// CHECK: {{^// -----$}}
// CHECK: @first(f32)
func.func private @first(f32)
