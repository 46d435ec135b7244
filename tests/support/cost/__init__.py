"""Measures what a profiler adds to the CPU time of a whole app. docs/performance.md has the method."""
