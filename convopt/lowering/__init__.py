"""From convolutions to stages, from stages to loops, and from loops to schedules."""
