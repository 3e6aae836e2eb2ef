"""A compiler course: exercises whose solutions are `convopt-opt` plug-ins, and their grader."""
