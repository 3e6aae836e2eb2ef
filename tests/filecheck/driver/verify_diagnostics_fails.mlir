// RUN: not convopt-opt %s --split-input-file --verify-diagnostics 2>&1 | filecheck %s

// CHECK: fails.mlir:4:1: error: unexpected error: 'affine.max': its map needs a result
%no_comment = affine.max affine_map<() -> ()>()

// -----

// CHECK: fails.mlir:9:1: error: expected error "anything" was not produced
// expected-error @+1 {{anything}}
%valid = arith.constant 0 : i8

// -----

// CHECK: error: unexpected error
// CHECK: error: expected error "other words" was not produced
%wrong_text = affine.max affine_map<() -> ()>() // expected-error {{other words}}

// -----

// CHECK: error: unexpected error
// CHECK: error: expected error "needs a result" was not produced
// expected-error {{needs a result}}
%wrong_line = affine.max affine_map<() -> ()>()

// -----

// CHECK: error: unexpected error
// CHECK: error: expected remark "needs a result" was not produced
%wrong_kind = affine.max affine_map<() -> ()>() // expected-remark {{needs a result}}

// -----

// CHECK: error: expected note "a note" was not produced
%no_note = affine.max affine_map<() -> ()>() // expected-error {{needs a result}}
// expected-note {{a note}}

// -----

// CHECK: error: write this as
// expected-error without braces

// -----

// CHECK: error: this is not a regular expression
// expected-error-re {{a {{(}}}}
